zarrfs: 1
base: parts.zarr.zip
array_shards:
  a: {dims: 1, path: 'parts/a/{index}.zarr.zip'}
