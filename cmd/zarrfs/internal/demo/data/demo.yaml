zarrfs: 1
base: base.zarr
mounts:
  climate: climate.zarr
  cells: cells.zarr.zip
