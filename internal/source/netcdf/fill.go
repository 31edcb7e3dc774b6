package netcdf

import (
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// markMissing spells the variable's _FillValue as xarray wants it in Zarr v3, where any
// other spelling keeps the whole group from opening. If the value is none of the
// variable's type, it removes the attribute and says why.
func (v Variable) markMissing(array *meta.Array) error {
	at := slices.IndexFunc(v.Attributes, func(a Attribute) bool { return a.Name == cf.FillValueKey })
	if at < 0 {
		return nil
	}
	missing, fits := v.Attributes[at].asElementOf(array)
	if _, canBeSpelled := cf.FillValueAttribute(array.Type, missing); !fits || !canBeSpelled {
		array.Attributes.Delete(cf.FillValueKey)
	}
	if !fits {
		return fmt.Errorf("%.40s is no value of the type %s", v.Attributes[at].value, array.Type)
	}
	if v.Fill == nil {
		array.Fill = missing
	}
	translate.MarkMissing(array, missing)
	return nil
}

// asElementOf returns the attribute as one element of an array that has it as its
// _FillValue. Old files give that another type than its variable's.
func (a Attribute) asElementOf(array *meta.Array) (element []byte, fits bool) {
	t := array.Type
	element = make([]byte, t.Size)
	switch {
	case t.Kind == meta.FixedBytes && len(a.texts) == 1:
		return element, copy(element, a.texts[0]) == len(a.texts[0])
	case t.Kind == meta.VarText && len(a.texts) == 1:
		return []byte(cf.DecodeText(a.texts[0])), true
	case a.texts != nil:
		return element, false
	}
	if parsed, err := t.ParseScalar(a.value); err == nil {
		return parsed, true
	}
	// Beside _Unsigned, the same element may be given with the other signedness.
	if parsed, err := cf.Interpret(array).Type.ParseScalar(a.value); err == nil {
		return parsed, true
	}
	return element, false
}
