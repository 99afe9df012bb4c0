"""The PyTorch side of `photographs.py`, which runs it in another Python.

It reads a request as JSON from one file and writes arrays to another. It needs `torch` and `transformers`.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image


def owlvit(request):
    name = request["model"]
    processor = transformers.AutoProcessor.from_pretrained(name)
    model = transformers.OwlViTForObjectDetection.from_pretrained(name)
    found = {"boxes": [], "scores": [], "wall": [], "cpu": []}
    for path in request["images"]:
        wall, cpu = time.perf_counter(), time.process_time()
        given = processor(text=[request["texts"]], images=Image.open(path), return_tensors="pt")
        made = model(**given)
        found["wall"].append(time.perf_counter() - wall)
        found["cpu"].append(time.process_time() - cpu)
        centres, sizes = made.pred_boxes[0].split(2, -1)
        found["boxes"].append(torch.cat([centres - sizes / 2, centres + sizes / 2], -1).numpy())
        found["scores"].append(made.logits[0].sigmoid().numpy())
    return found


if __name__ == "__main__":
    request = json.loads(Path(sys.argv[1]).read_text())
    with torch.inference_mode():
        np.savez(sys.argv[2], **owlvit(request))
