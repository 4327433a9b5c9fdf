# Makes this folder a package, so that WORKSPACE can name its files.
