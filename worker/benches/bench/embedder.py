"""Times sentence-transformers on one core. Arguments: a model's folder, and a JSON list of texts."""

import json
import sys
import time
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer


def main(folder: str, texts_file: str) -> None:
    torch.set_num_threads(1)
    texts: list[str] = json.loads(Path(texts_file).read_text(encoding="utf-8"))
    model = SentenceTransformer(folder, device="cpu", local_files_only=True)
    model.max_seq_length = 128
    model.encode(texts[:32])
    started = time.perf_counter()
    vectors = model.encode(texts, batch_size=32, normalize_embeddings=True)
    rate = len(texts) / (time.perf_counter() - started)
    print(json.dumps({"rate": rate, "vectors": vectors.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
