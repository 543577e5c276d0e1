import multiprocessing


def find_links(page):
    return [f"{page}/{n}" for n in range(3)]


def page_size(page):
    return len(page) * 100


class Crawl:
    def __init__(self, pool):
        self.pool = pool
        self.sizes = []

    def follow_links(self, links):
        self.sizes += self.pool.map(page_size, links)

    def visit(self, page):
        self.pool.apply_async(find_links, (page,), callback=self.follow_links).wait()


if __name__ == "__main__":
    pool = multiprocessing.Pool(2)
    crawl = Crawl(pool)
    crawl.visit("docs")
    pool.close()
    pool.join()
    print(sum(crawl.sizes))
