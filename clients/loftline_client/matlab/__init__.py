"""The MATLAB and Octave client, Loftline.m. `python -m loftline_client.matlab` prints its folder."""
