"""The U-Net, and weights on disk."""
