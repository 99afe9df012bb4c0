"""A sequence-to-sequence parser from English questions to well-typed programs.

A bidirectional GRU reads the words. A GRU writes the program from the top down, one symbol for each open
argument, by generating it or by pointing at a word. Unlike the program generators of IEP (Johnson et al.
2017) and NS-VQA (Yi et al. 2018), it decodes under a grammar: an automaton inside the compiled beam search
allows only symbols of the right type. One member of an ensemble searches, and the others score what it finds.

**A closed vocabulary** has as symbols the operations, the domain's names, the numbers to 20 and the idioms of
`idioms.svq`. The network reads "red" only as "a color", so what it learns of one concept holds for the
attribute's other values and synonyms, even those added later. It writes at most 64 symbols, with `where`
nested twice. It cannot write more than two options, labels that are not the domain's names, a comparison of
two Values other than `query`s, or a use of an outer `where`'s variable. Training leaves out such questions,
with a warning.

**An open vocabulary** has GQA's steps and a few more as symbols. Their nouns, adjectives and relations are
phrases of up to four words, copied from the question. Its labels are those steps in postfix order, as in
`select: man->relate: dogs,near,s->count`. Training leaves out a question whose label drops one of its words,
unless labels often drop that word, as they do "the", or the `start` parser knows it.

**Typo correction** changes one letter, or two in a long word, to reach a known word. It leaves an ordinary
English word alone, or "black" would be read as "block". An open vocabulary also leaves words under five
letters alone. Case, accents, punctuation and spacing are ignored.

**Coverage** lists no word by hand. Training counts which operations go with each word, and which words with
each operation, and saves both tables in `model.json`. A word that training had only a few times is taken to
matter. A parser that learns from answers has no such tables.

**Confidence.** A reading's probability is the geometric mean over the ensemble. A question is refused if its
readings together have less than `confidence`, or if none has half. The networks also learn from negative
examples to decline what the language cannot say.

**Joint inference** runs each reading with 2% or more, and weights it by its probability times its validity. A
reply's `distribution` is the weighted sum of theirs, and its `validity` the sum of the weights. If they all
fail there is no answer: "the green cube" is not replaced by another cube.

**Limits.** From answers alone, a parser learns counts, queries and relations, but seldom comparisons of
counts or "both", and it leaves out a `unique` that does not change the answer. Trained on short programs, it
fails on constructions that only long ones have, such as `intersect`.
"""
