"""The default model: a ridge forecast with a recurrent correction."""
