package tiff

import "strings"

// symbol returns OME-XML's symbol for a unit of length or of time as OME-NGFF
// names it, or "". A symbol stands for itself.
func symbol(name string, time bool) string {
	base, short := "meter", "m"
	others := map[string]string{
		"angstrom": "Å", "foot": "ft", "inch": "in", "mile": "mi", "parsec": "pc", "yard": "yd", "micron": "µm", "um": "µm", "μm": "µm",
	}
	if time {
		base, short, others = "second", "s", map[string]string{"minute": "min", "hour": "h", "day": "d", "sec": "s", "us": "µs"}
	}
	for prefix, letter := range map[string]string{
		"yotta": "Y", "zetta": "Z", "exa": "E", "peta": "P", "tera": "T", "giga": "G", "mega": "M", "kilo": "k", "hecto": "h", "": "",
		"deci": "d", "centi": "c", "milli": "m", "micro": "µ", "nano": "n", "pico": "p", "femto": "f", "atto": "a", "zepto": "z", "yocto": "y",
	} {
		others[prefix+base], others[letter+short] = letter+short, letter+short
	}
	if found := others[name]; found != "" {
		return found
	}
	return others[strings.Replace(strings.TrimSuffix(name, "s"), "metre", "meter", 1)]
}
