import multiprocessing


def transcribe(clips, texts):
    while (clip := clips.get()) is not None:
        texts[clip] = clip.removesuffix(".wav").upper()


def main():
    context = multiprocessing.get_context("fork")
    with context.Manager() as manager:
        clips, texts = manager.Queue(), manager.dict()
        workers = [context.Process(target=transcribe, args=(clips, texts)) for _ in range(3)]
        for worker in workers:
            worker.start()
        for clip in ["intro.wav", "talk.wav", "questions.wav", "outro.wav", None]:
            clips.put(clip)
        for worker in workers:
            worker.join()
        print(dict(texts))


if __name__ == "__main__":
    main()
