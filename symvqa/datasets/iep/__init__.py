"""CLEVR's questions as IEP and NS-VQA preprocess them: `questions.h5`, with `vocab.json` beside it."""
