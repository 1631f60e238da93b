"""Where cuDNN would refuse to differentiate a recurrent layer."""
