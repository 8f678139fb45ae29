"""Writing a candidate's files, submodules and LFS content into a directory."""
