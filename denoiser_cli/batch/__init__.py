"""Denoising files and folders: planning the outputs, then one function per file, on threads or on a cluster."""
