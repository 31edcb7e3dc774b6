// Prints the dimensions and the voxel size of a stack, and then each of its values.
setBatchMode(true);
open(getArgument());
Stack.getDimensions(width, height, channels, slices, frames);
getVoxelSize(dx, dy, dz, unit);
print("size", channels, slices, height, width, "voxel", dz, dy, dx, unit);
line = "values";
for (plane = 1; plane <= nSlices; plane++) {
    setSlice(plane);
    for (y = 0; y < height; y++)
        for (x = 0; x < width; x++)
            line += " " + getPixel(x, y);
}
print(line);
