#!/usr/bin/env bash
# For each Python that is given, installs the wheel and then the committed repository away from the checkout,
# with the newest dependencies that are allowed, and runs the main commands. It needs uv.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
cd "$outside"
unset PYTHONPATH
uv build --quiet --wheel --out-dir dist "$root"
printf 'model = "parser"\nsteps = 2\nnetwork = { width = 16, layers = 1 }\ndata = [{ questions = "made/questions.json" }]\n' > parser.toml

for python in "$@"; do
  for source in dist/*.whl "git+file://$root"; do
    rm -rf made run
    uv venv --quiet --clear --python "$python" venv
    uv pip install --quiet --compile-bytecode --python venv/bin/python "$source"
    image=made/images/CLEVR_train_000000.png
    venv/bin/symvqa generate --out made --scenes 2 --images > /dev/null
    venv/bin/symvqa run 'exist(scene)' --scenes made/scenes.json --html why.html | grep -q '^yes'
    venv/bin/symvqa ask $image 'Are there any objects?' | grep -q '^yes'
    venv/bin/symvqa train parser.toml --out run > /dev/null
    echo "works: $source on $(venv/bin/python -c 'import sys, jax; print(sys.version.split()[0], "with jax", jax.__version__)')"
  done
done
