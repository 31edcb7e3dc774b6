package meta

import "strconv"

// MayBeNested reports whether the array's chunks may lie in folders, as "0/1",
// although its Keys say "0.1". Before Zarr v2 had "dimension_separator", the store
// chose between the two and the metadata did not record it.
func (a *Array) MayBeNested() bool {
	return a.Format == 2 && len(a.Shape) > 1 && a.Keys.Separator == "." &&
		a.Document.Len() > 0 && !a.Document.Has("dimension_separator")
}

// adoptNetCDFSpellings restates what netCDF-C writes into a .zarray in the terms
// of the specification. The Document stays as it was written.
func (a *Array) adoptNetCDFSpellings() {
	dtype := a.Document.Value("dtype")
	// Release 4.9.0 labels its one-byte char as a character of four bytes.
	isMislabelled := dtype == "<U1" && (a.Document.Has("_NCZARR_ARRAY") || a.Document.Has("_nczarr_array"))
	if isMislabelled {
		a.Type, a.Unsupported = ParseV2Type([]byte(`"|S1"`))
		a.parseFill(a.Type)
	}
	// The fill value of a char is the character itself, which is never valid base64.
	isChar := isMislabelled || dtype == ">S1" || dtype == "|S1"
	if fill, ok := a.Document.Value("fill_value").(string); ok && isChar && len(fill) == 1 {
		a.Fill, a.Unsupported = []byte(fill), nil
	}

	elementSize := a.Type.Size
	if dtype == "<U1" {
		elementSize = 1 // in plain Zarr mode it is mislabelled too, but not marked
	}
	for i := range a.Codecs {
		config := &a.Codecs[i].Config
		unquoteNumbers(config)
		var size *int
		if a.Codecs[i].Name == "shuffle" && config.Decode("elementsize", &size) == nil && size != nil && *size == 0 {
			config.Set("elementsize", max(elementSize, 1))
		}
	}
}

// unquoteNumbers turns the settings that netCDF-C writes as text into numbers.
func unquoteNumbers(config *Object) {
	for _, key := range []string{"elementsize", "level", "clevel", "blocksize", "shuffle"} {
		text, _ := config.Value(key).(string)
		if number, err := strconv.Atoi(text); err == nil {
			config.Set(key, number)
		}
	}
}
