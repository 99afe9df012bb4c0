"""The files of Super-CLEVR and Super-CLEVR-3D, which add parts, pose and occlusion to CLEVR's."""
