import multiprocessing


def split_text(text, size=80, overlap=20):
    chunks, start = {}, 0
    while start + size < len(text):
        end = text.rfind(". ", start, start + size)
        end = start + size if end < 0 else end + 2
        chunks[start] = text[start:end]
        start = max(end - overlap, 0)
    chunks[start] = text[start:]
    return list(chunks.values())


def main():
    documents = [
        "A short note.",
        "The meeting moved to Monday. Bring the figures.",
        "The key is printed below this sentence. " + "QUJD" * 60,
    ]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for chunks in pool.imap(split_text, documents):
            print(len(chunks), "chunks")


if __name__ == "__main__":
    main()
