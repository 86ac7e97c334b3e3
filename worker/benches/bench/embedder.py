"""Times sentence-transformers on one core.

Arguments: a model's folder, a file with a JSON list of texts, and the size of a batch.
"""

import json
import sys
import time
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

# Waypost's embedder cuts a text at the same length.
MOST_TOKENS = 128


def main(folder: str, texts_file: str, batch_size: int) -> None:
    torch.set_num_threads(1)
    texts: list[str] = json.loads(Path(texts_file).read_text(encoding="utf-8"))
    model = SentenceTransformer(folder, device="cpu", local_files_only=True)
    model.max_seq_length = MOST_TOKENS

    # One batch warms it, as one warms Waypost's.
    model.encode(texts[:batch_size])

    started = time.perf_counter()
    vectors = model.encode(texts, batch_size=batch_size, normalize_embeddings=True)
    per_second = len(texts) / (time.perf_counter() - started)
    print(json.dumps({"per_second": per_second, "vectors": vectors.tolist()}))


if __name__ == "__main__":
    main(folder=sys.argv[1], texts_file=sys.argv[2], batch_size=int(sys.argv[3]))
