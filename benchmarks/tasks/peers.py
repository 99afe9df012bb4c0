"""A training step, from 64 examples' logits to their gradient, beside DeepProbLog's and KLay's.

It needs `pip install torch equinox scikit-learn deepproblog klaycircuits pysdd`, best in an environment of
its own. Compiling and caching are not timed, for any of the three.
"""

import itertools
import operator
import sys
import time
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

import symvqa
from benchmarks.command_line import ROOT, Options, installed

sys.path.insert(0, str(ROOT / "examples" / "rules"))
import sudoku
import sums

with installed("torch"):
    import torch

BATCH = 64
ADDITION = """
nn(reader, [Image], Digit, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]) :: digit(Image, Digit).
total1(A, B, S) :- digit(A, X), digit(B, Y), S is X + Y.
total2(A, B, C, D, S) :- digit(A, X), digit(B, Y), digit(C, Z), digit(D, W), S is 10 * X + Y + 10 * Z + W.
"""


def timed(step, repeats):
    """What a step gives, and its median CPU time once it has run."""
    found, times = jax.block_until_ready(step()), []
    for _ in range(repeats):
        start = time.process_time()
        jax.block_until_ready(step())
        times.append(time.process_time() - start)
    return [np.asarray(part) for part in found], float(np.median(times))


def in_jax(log_likelihoods, logits, *more):
    """A step gives each example's log-likelihood, and the gradient of their mean."""

    def mean(logits, *more):
        return (scores := log_likelihoods(logits, *more)).mean(), scores

    step, given = jax.jit(jax.grad(mean, has_aux=True)), jax.device_put((logits, *more))
    return timed(lambda: step(*given)[::-1], 200)


def in_torch(log_likelihoods, logits, repeats):
    def step():
        leaf = torch.tensor(logits, requires_grad=True)
        (scores := log_likelihoods(leaf)).mean().backward()
        return scores.detach(), leaf.grad

    return timed(step, repeats)


def report(name, theirs, ours):
    (scores, gradient), seconds = theirs
    print(f"  {name}: {seconds * 1e3:,.2f} ms")
    for label, ((our_scores, our_gradient), our_seconds) in ours.items():
        print(
            f"    symvqa {label}: {our_seconds * 1e3:.2f} ms, {seconds / our_seconds:,.1f}x as fast; "
            f"log-probabilities differ by {abs(scores - our_scores).max():.0e}, "
            f"gradients by {abs(gradient - our_gradient).max():.0e}",
            flush=True,
        )


def ours(packed, domain, logits, answers, certain):
    def of_arrays(logits, answers):
        scenes = symvqa.Scenes.from_logits({"digit": logits} | certain, domain=domain)
        return symvqa.log_likelihood(packed, scenes, answers)

    def of_tensors(logits):
        scenes = symvqa.torch.from_logits({"digit": logits} | certain, domain=domain)
        return symvqa.torch.log_likelihood(packed, scenes, answers)

    # An answer that is the same in every batch is no argument.
    traced = (
        in_jax(of_arrays, logits, answers)
        if np.ndim(answers)
        else in_jax(lambda x: of_arrays(x, answers), logits)
    )
    return {"in JAX": traced, "in PyTorch": in_torch(of_tensors, logits, 50)}


def deepproblog(length):
    with installed("deepproblog"):
        from deepproblog.engines import ExactEngine
        from deepproblog.model import Model
        from deepproblog.network import Network
        from deepproblog.query import Query
        from problog.logic import Constant, Term

    rng = np.random.default_rng(length)
    logits = rng.normal(size=(BATCH, 2 * length, 10)).astype(np.float32)
    totals = sums.sums_of(rng.integers(10, size=logits.shape[:2]))
    model = Model(ADDITION, [Network(torch.nn.Softmax(-1), "reader", batching=True)], load=False)
    model.set_engine(ExactEngine(model), cache=True)
    # With variables for the images, all queries about one sum share a cached circuit.
    images = [Term(f"image{at}") for at in range(2 * length)]
    queries = [
        Query(
            Term(f"total{length}", *images, Constant(total)),
            {
                image: Term("tensor", Term("logits", Constant(lane), Constant(at)))
                for at, image in enumerate(images)
            },
        )
        for lane, total in enumerate(totals.tolist())
    ]

    def log_likelihoods(leaf):
        places = itertools.product(*map(range, leaf.shape[:2]))
        model.add_tensor_source("logits", {tuple(map(Constant, place)): leaf[place] for place in places})
        return torch.stack([next(iter(found.result.values())) for found in model.solve(queries)]).log()

    print(f"the sum of two numbers of {length} digits")
    packed = symvqa.pack(sums.program(length), sums.DOMAIN)
    report("DeepProbLog", in_torch(log_likelihoods, logits, 3), ours(packed, sums.DOMAIN, logits, totals, {}))


def klay():
    with installed("klaycircuits pysdd"):
        import klay
        from pysdd.sdd import SddManager, Vtree

    logits = np.random.default_rng(0).normal(size=(BATCH, 16, 4)).astype(np.float32)
    found = ours(sudoku.VALID, sudoku.DOMAIN, logits, True, sudoku.LAYOUT)
    print("a 4x4 Sudoku is valid")
    for shape, minimised in (("right", False), ("balanced", False), ("balanced", True)):
        manager = SddManager.from_vtree(Vtree(var_count=64, vtree_type=shape))
        holds = np.fromiter((manager.literal(1 + at) for at in range(64)), object).reshape(16, 4)
        groups = [holds[cells == group] for cells in sudoku.GROUPS.values() for group in range(4)]
        valid = manager.true()
        for literals in [*holds, *(column for group in groups for column in group.T)]:
            valid &= reduce(operator.or_, literals)
            for first, second in itertools.combinations(literals, 2):
                valid &= ~first | ~second
        if minimised:
            valid.ref()
            manager.minimize()
        assert valid.global_model_count() == 288
        circuit = klay.Circuit()
        circuit.add_sdd(valid)
        function, module = jax.vmap(circuit.to_jax_function()), circuit.to_torch_module(compile=False)

        # A cell has just one digit, so the literals that say what it is not weigh 1.
        def of_arrays(logits, function=function):
            return function(jax.nn.log_softmax(logits).reshape(BATCH, -1), jnp.zeros((BATCH, 64)))[:, 0]

        def of_tensors(logits, module=module):
            return module(logits.log_softmax(-1).flatten(1), torch.zeros(BATCH, 64))[:, 0]

        name = f"KLay, {'minimised' if minimised else shape} vtree ({circuit.nb_nodes():,} nodes)"
        report(f"{name} in JAX", in_jax(of_arrays, logits), {"in JAX": found["in JAX"]})
        report(f"{name} in PyTorch", in_torch(of_tensors, logits, 20), {"in PyTorch": found["in PyTorch"]})


def main():
    parser = Options(__doc__)
    parser.add_argument(
        "--peers", nargs="+", choices=["deepproblog", "klay"], default=["deepproblog", "klay"]
    )
    peers = parser.parse_args().peers
    torch.set_num_threads(1)
    for length in (1, 2) if "deepproblog" in peers else ():
        deepproblog(length)
    if "klay" in peers:
        klay()


if __name__ == "__main__":
    main()
