"""Reading of NetCDF, GRIB and Zarr grids of any size as observations whose sites are cells."""
