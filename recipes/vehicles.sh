#!/usr/bin/env bash
# Trains perception of parts, pose and occlusion in build/vehicles. Run it again to go on after an interruption.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -d build/vehicles-train ] || symvqa generate --vehicles --out build/vehicles-train --scenes 8000 \
  --images --image-size 384 256 --questions-per-scene 0
symvqa train recipes/vehicles.toml --out build/vehicles --resume
