"""The voxel classifier. Private."""
