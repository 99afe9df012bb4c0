#!/usr/bin/env bash
# Reproduces the shipped perception weights in build/perception. Run it again to go on after an interruption.
# It needs clevr/train and clevr/extra in ../shared/data, and 5 GB of disk for the generated images.
set -euo pipefail
cd "$(dirname "$0")/.."

part() {  # In $folder: the seed, the number of images, then the options of the scenes.
  [ -d "$folder/part-$1" ] || JAX_PLATFORMS=cpu symvqa generate --out "$folder/part-$1" \
    --images --questions-per-scene 0 --seed "$1" --scenes "${@:2}"
}
folder=build/generated n=1500
for seed in 10 11 12 13 14 15 16 17 18; do part $seed $n --min-objects 6 --crowding 0.6 --occluded --min-visible-pixels 150 & done
for seed in 19 20; do part $seed $((n * 3 / 4)) --min-objects 10 --max-objects 12 & done
part 21 $((n * 3 / 2)) --min-objects 0 --max-objects 6 --crowding 0.7 &
for seed in 22 23 24 25; do part $seed $((n * 5 / 4)) & done
wait
symvqa train recipes/perception.toml --out build/perception-network --resume

folder=build/generated-few
part 30 300 --min-objects 0 --max-objects 4 --crowding 0.7 &
part 31 150 --min-objects 10 --max-objects 12 &
part 32 750 &
wait
symvqa train recipes/perception-inspector.toml --out build/perception --resume
