import importlib
import importlib.util
import multiprocessing
import sys
import threading
import time


class PluginLoader:
    loading = threading.Event()

    def find_spec(self, name, path, target=None):
        return importlib.util.spec_from_loader(name, self) if name.startswith("plugin_") else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        self.loading.set()
        time.sleep(0.8)
        module.weights = {"good": 1, "bad": -1}


def score_text(text):
    weights = importlib.import_module("plugin_sentiment").weights
    return sum(weights.get(word, 0) for word in text.split())


def main():
    sys.meta_path.append(PluginLoader())
    threading.Thread(target=importlib.import_module, args=("plugin_sentiment",), daemon=True).start()
    PluginLoader.loading.wait()
    with multiprocessing.get_context("fork").Pool(3) as pool:
        print(pool.apply(score_text, ("good food bad service",)))


if __name__ == "__main__":
    main()
