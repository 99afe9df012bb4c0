"""The files of CLEVR and its forks, and their functional programs."""
