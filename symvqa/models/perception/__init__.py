"""A small convolutional network from renders to probabilistic scenes.

`PerceptionNetwork` has three Flax NNX modules, each of which can be called or replaced alone. Temperatures
that are fitted on held-out images then calibrate existence, concepts and relations.

| part | gives |
|---|---|
| `detector` | A heat map of centres at stride 8; its highest peaks, with boxes; an out-of-domain score |
| `describer` | From a patch round each peak, and the other peaks: existence, position, and features |
| `scorer` | From the features of objects and of pairs: the logits of concepts and relations |

Unlike NS-VQA's Mask R-CNN, it needs no masks, and its scenes carry gradients back to the pixels.

**The inspector.** The network would confidently misread a gray or squeezed image. So `scene` and `scenes`
first show a thumbnail to a classifier of 13 distortions. It learns from distorted copies of the training
images, and its thresholds lie above the score of every held-out image.

1. The image is fitted into the model's frame. If it has the frame's aspect ratio and passes, it is read.
2. Otherwise it is also stretched over the frame, with and without any plain border. The least distorted frame
   that passes is read.
3. If none passes, or it has under a quarter of the training images' width or height, it is `out_of_domain`.

An image that fills every slot gets `too_many_objects`, since some objects may have none.

**Parts, pose and occlusion.** In Super-CLEVR, each part's name attends to the cells of its owner's patch, so
parts need no boxes or masks. A part has its owner's size, box and occluder. Pose and occlusion follow from
distributions over 36 azimuths and over the object's occluder, or none. Azimuths are corrected for the
object's place in the image, by CLEVR's camera. A file without pose or occlusion teaches the rest.

- `direct` reads the azimuth from the object's features, and the occluder from each pair's features and boxes.
  It is the default, since its pose holds up better under occlusion.
- `nemo` is NeMo's render-and-compare (Wang et al. 2021). Each shape is a cuboid with a learned feature at
  each of 54 vertices, trained contrastively against one another and against clutter. Its rendering at each
  azimuth is compared with the patch's features, where any cell may be clutter instead. An occluder is scored
  by how much its cuboid overlaps, how much of that is clutter, and which object is nearer.

Unlike the published NeMo, ours searches only a grid of azimuths, takes place and scale from the detector's
box, gives every shape the same proportions, and also trains on the likelihood of the true azimuth. No weights
ship for Super-CLEVR, and accuracy on its real images has not been measured.
"""
