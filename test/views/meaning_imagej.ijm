// Prints the label and the brightest colour of each channel of the files in a list that commas divide.
setBatchMode(true);
paths = split(getArgument(), ",");
for (i = 0; i < paths.length; i++) {
    open(paths[i]);
    Stack.getDimensions(width, height, channels, slices, frames);
    for (c = 1; c <= channels; c++) {
        setSlice(nSlices - channels + c);
        getLut(reds, greens, blues);
        print("file " + i + ": " + substring(getInfo("slice.label"), 0, 3) + " " + reds[255] + " " + greens[255] + " " + blues[255]);
    }
    close();
}
