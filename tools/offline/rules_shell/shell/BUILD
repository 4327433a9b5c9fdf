# Makes this folder a package, so that its files can be loaded.
