package geo

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Limits on WKT, far above any real definition.
const (
	maxWKTSize  = 1 << 16
	maxWKTDepth = 16
)

// A node is a keyword with its arguments, or else a number, a word or a quoted text.
type node struct {
	word      string
	arguments []node
}

func element(keyword string, arguments ...node) node { return node{keyword, arguments} }

func quoted(text string) node { return node{word: `"` + strings.ReplaceAll(text, `"`, `""`) + `"`} }

func numeral(value float64) node { return node{word: join("", value)} }

func (n node) is(keywords ...string) bool {
	return len(n.arguments) > 0 && slices.Contains(keywords, strings.ToUpper(n.word))
}

// child returns the first argument with one of the keywords, or the zero node.
func (n node) child(keywords ...string) node {
	return n.at(slices.IndexFunc(n.arguments, func(argument node) bool { return argument.is(keywords...) }))
}

func (n node) at(i int) node {
	if i < 0 || i >= len(n.arguments) {
		return node{}
	}
	return n.arguments[i]
}

func (n node) unquoted() string { return strings.Trim(n.word, `"`) }

// String leaves out what only documents, since GDAL reads little WKT from a GeoTIFF.
func (n node) String() string {
	var parts []string
	for _, argument := range n.arguments {
		if argument.word != "" && !argument.is("USAGE", "SCOPE", "AREA", "BBOX") {
			parts = append(parts, argument.String())
		}
	}
	if parts == nil {
		return n.word
	}
	return n.word + "[" + strings.Join(parts, ",") + "]"
}

// code returns the EPSG code of the node itself, never that of one of its parts.
func (n node) code() int {
	for _, id := range n.arguments {
		if !id.is("ID", "AUTHORITY") {
			continue
		}
		name := id.at(0).unquoted() + ":" + id.at(1).unquoted()
		if crs84Pattern.MatchString(name) {
			return wgs84
		}
		if code, err := strconv.Atoi(id.at(1).unquoted()); err == nil && epsgPattern.MatchString(name) {
			return code
		}
	}
	return 0
}

var wktToken = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,\[\]()"]+|\S`)

func parseWKT(definition string) (CRS, error) {
	if len(definition) > maxWKTSize {
		return CRS{}, fmt.Errorf("the WKT is longer than the limit of %d bytes", maxWKTSize)
	}
	root, rest, ok := parseNode(wktToken.FindAllString(definition, -1), maxWKTDepth)
	if !ok || len(rest) > 0 {
		return CRS{}, errors.New("the WKT is malformed")
	}
	return root.crs()
}

func parseNode(tokens []string, depth int) (n node, rest []string, ok bool) {
	if len(tokens) == 0 || depth == 0 || len(tokens[0]) == 1 && strings.ContainsAny(tokens[0], `,[]()"`) {
		return n, nil, false
	}
	n.word, rest = tokens[0], tokens[1:]
	if len(rest) == 0 || rest[0] != "[" && rest[0] != "(" {
		return n, rest, true
	}
	for {
		var argument node
		if argument, rest, ok = parseNode(rest[1:], depth-1); !ok || len(rest) == 0 {
			return n, nil, false
		}
		n.arguments = append(n.arguments, argument)
		if rest[0] != "," {
			return n, rest[1:], rest[0] == "]" || rest[0] == ")"
		}
	}
}

func (n node) crs() (crs CRS, err error) {
	switch {
	case n.is("PROJCS", "PROJCRS", "PROJECTEDCRS", "DERIVEDPROJCRS"):
		unit := n.child("UNIT", "LENGTHUNIT")
		if unit.word == "" {
			unit = n.child("AXIS").child("UNIT", "LENGTHUNIT")
		}
		crs.EPSG = n.code()
		crs.metres, _ = strconv.ParseFloat(unit.at(1).word, 64)
	case n.is("GEOGCS", "GEOGCRS", "GEOGRAPHICCRS"),
		n.is("GEODCRS", "GEODETICCRS") && !strings.EqualFold(n.child("CS").at(0).word, "Cartesian"):
		crs = CRS{EPSG: n.code(), Geographic: true}
	case n.is("COMPD_CS", "COMPOUNDCRS"):
		crs, err = n.at(1).crs()
		crs.VerticalEPSG = n.child("VERT_CS", "VERTCRS", "VERTICALCRS").code()
		if crs.EPSG == 0 {
			crs.EPSG, crs.VerticalEPSG = n.code(), 0
		}
	case n.is("BOUNDCRS"):
		// The code of the source would lose the datum shift.
		crs, err = n.child("SOURCECRS").at(0).crs()
		crs.EPSG, crs.VerticalEPSG = 0, 0
	case !n.is("LOCAL_CS", "ENGCRS", "ENGINEERINGCRS"):
		err = fmt.Errorf("a %.40q is not the CRS of a map", n.word)
	}
	if err != nil {
		return CRS{}, err
	}
	crs.WKT = n.String()
	return crs, nil
}
