"""Neural module networks, which run a program over a feature map, with no objects.

A frozen backbone gives the map, a stem reduces it, and each step of the program calls a small network of its
own. A classifier reads the last step's output.

- **TbD's modules** (Mascharka et al. 2018) pass one-channel attention maps. `filter`, `relate` and `same` are
  convolutions over the attended features, and `intersect` and `union` are a minimum and a maximum.
- **IEP's modules** (Johnson et al. 2017) are residual blocks that pass whole feature maps, so they have no
  attention to show or to measure.

One compiled loop runs a batch's mixed programs, and gathers each call's weights.

**Differences from the papers.**

- The stem sees each cell's coordinates, and the classifier takes the map's sum and maximum, so that it can
  count objects anywhere.
- The default backbone is the shipped perception, which was trained on scene labels, and not a ResNet.
- The papers train modules from answers alone. Here both kinds also take the `steps` and `concepts`
  objectives, from true scenes. For IEP, a module's first channel is supervised as the set.
- IEP's blocks start near the identity, or each step of a long program would double the variance.
- `referent = "pooled"` replaces TbD's dilated convolutions in `relate`, and its `same`, by a comparison of
  each cell with the referent's mean features. With `kernel = 1`, as in `recipes/tbd.toml`, it is much
  quicker.

**Limits.** Only CLEVR's functions have modules. Other programs are refused, and so are modules that training
never used. No presupposition is checked: `the(red)` is answered even if nothing is red.
"""
