package ome

import "strings"

// symbols returns OME-XML's symbols for the units of length or of time, by OME-NGFF's names.
func symbols(time bool) map[string]string {
	base, short := "meter", "m"
	byName := map[string]string{"angstrom": "Å", "foot": "ft", "inch": "in", "mile": "mi", "parsec": "pc", "yard": "yd"}
	if time {
		base, short, byName = "second", "s", map[string]string{"minute": "min", "hour": "h", "day": "d"}
	}
	for prefix, letter := range map[string]string{
		"yotta": "Y", "zetta": "Z", "exa": "E", "peta": "P", "tera": "T", "giga": "G", "mega": "M", "kilo": "k", "hecto": "h", "": "",
		"deci": "d", "centi": "c", "milli": "m", "micro": "µ", "nano": "n", "pico": "p", "femto": "f", "atto": "a", "zepto": "z", "yocto": "y",
	} {
		byName[prefix+base] = letter + short
	}
	return byName
}

// UnitName returns OME-NGFF's name for a unit of length or of time, given by a name or a symbol.
// It returns "" if there is none.
func UnitName(unit string, time bool) string {
	aliases := map[string]string{"micron": "micrometer", "um": "micrometer", "μm": "micrometer", "\u212b": "angstrom"}
	if time {
		aliases = map[string]string{"sec": "second", "msec": "millisecond", "us": "microsecond", "μs": "microsecond", "hr": "hour"}
	}
	for name, symbol := range symbols(time) {
		aliases[name], aliases[symbol] = name, name
	}
	if name := aliases[unit]; name != "" {
		return name
	}
	return aliases[strings.Replace(strings.TrimSuffix(unit, "s"), "metre", "meter", 1)]
}

// UnitSymbol is [UnitName] for OME-XML's symbol.
func UnitSymbol(unit string, time bool) string { return symbols(time)[UnitName(unit, time)] }
