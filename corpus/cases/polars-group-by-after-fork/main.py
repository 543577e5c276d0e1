import multiprocessing

import polars as pl


def load_sales():
    return pl.DataFrame({"shop": [n % 7 for n in range(5000)], "amount": list(range(5000))})


def summarize_region(minimum):
    sales = load_sales().lazy().filter(pl.col("amount") > minimum)
    return sales.group_by("shop").agg(pl.col("amount").sum()).sort("shop").collect().rows()


def main():
    print(load_sales().group_by("shop").agg(pl.col("amount").mean()).sort("shop").rows(), flush=True)
    with multiprocessing.get_context("fork").Pool(3) as pool:
        print(pool.map(summarize_region, [100]))


if __name__ == "__main__":
    main()
