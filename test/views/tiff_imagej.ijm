// Prints a line about each file of a list. A line that starts with * names a stack too large for memory.
setBatchMode(true);
paths = split(File.openAsString(getArgument()), "\n");
for (i = 0; i < paths.length; i++) {
    first = 1;
    if (startsWith(paths[i], "*")) {
        run("TIFF Virtual Stack...", "open=[" + substring(paths[i], 1) + "]");
        first = nSlices;
    } else {
        open(paths[i]);
    }
    Stack.getDimensions(width, height, channels, slices, frames);
    getVoxelSize(dx, dy, dz, unit);
    line = "" + frames + " " + slices + " " + channels + " " + height + " " + width;
    line += " " + d2s(dz, 9) + " " + d2s(dy, 9) + " " + d2s(dx, 9) + " " + d2s(Stack.getFrameInterval(), 9) + ";";
    for (c = 0; c < lengthOf(unit); c++)
        line += " " + charCodeAt(unit, c);
    line += ";";
    for (plane = first; plane <= nSlices; plane++) {
        setSlice(plane);
        for (y = maxOf(height - 8, 0); y < height; y++)
            for (x = maxOf(width - 8, 0); x < width; x++)
                if (bitDepth() == 24)
                    line += " " + d2s(getPixel(x, y) & 0xffffff, 0);
                else
                    line += " " + d2s(calibrate(getPixel(x, y)), 0);
    }
    print(line);
    close();
}
