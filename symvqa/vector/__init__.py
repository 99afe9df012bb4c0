"""The vector machine runs every semantics but the default: one JAX interpreter over vectors of memberships.

Every question runs every instruction slot of its `Layout`, whatever it needs, so a longer layout slows the
whole batch, and its gradient most. Counts and relations take work in the square of the objects, and `nearest`
in their cube. Each `where`, and each `pick` that is used twice, multiplies the work by the objects.

A call is hundreds of short kernels, none of which dominates or is worth a second thread, so one CPU device
uses one core. To use more, set `JAX_NUM_CPU_DEVICES` and run under a mesh. The machine has no matrix products
whose precision an accelerator could lower.
"""
