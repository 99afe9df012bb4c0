"""Vehicle scenes have 3 to 6 vehicles by default and at most 8, each of up to 12 rounded boxes.

Only a vehicle's hull casts a shadow. The 16 families of question use Super-CLEVR-3D's functions, and take
turns. Yes and no are equally likely, the attribute asked about goes unsaid, and no relation is redundant.
The shifts, `occluded` and every question option but `per_scene` are refused.
"""
