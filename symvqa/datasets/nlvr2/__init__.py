"""NLVR2: its sentences, and the programs that Subramanian et al. wrote for them."""
