package codec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/numeric"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// onlyKeys refuses settings that a later version of a codec may have added.
func onlyKeys(config meta.Object, known ...string) error {
	for key := range config.All() {
		if !slices.Contains(known, key) {
			return fmt.Errorf("unknown setting %q", key)
		}
	}
	return nil
}

func (b *builder) addScaleOffset(config meta.Object) error {
	scaleText, offsetText := json.RawMessage("1"), json.RawMessage("0")
	err := cmp.Or(onlyKeys(config, "scale", "offset"), config.Decode("scale", &scaleText), config.Decode("offset", &offsetText))
	scale, scaleErr := b.dtype.ParseScalar(scaleText)
	offset, offsetErr := b.dtype.ParseScalar(offsetText)
	if err := cmp.Or(err, scaleErr, offsetErr); err != nil {
		return err
	}
	decode, encode, err := numeric.ScaleOffset(b.dtype, scale, offset)
	if err != nil {
		return err
	}
	b.convertFill(encode, b.dtype)
	return b.pushElementwise(b.dtype, b.dtype, decode, nil)
}

func (b *builder) addCastValue(config meta.Object) error {
	var dataType json.RawMessage
	var rules numeric.CastRules
	var maps meta.Object
	if err := cmp.Or(
		onlyKeys(config, "data_type", "rounding", "out_of_range", "scalar_map"),
		config.Require("data_type", &dataType),
		config.Decode("rounding", &rules.Rounding),
		config.Decode("out_of_range", &rules.OutOfRange),
		config.Decode("scalar_map", &maps),
	); err != nil {
		return err
	}
	stored, err := meta.ParseV3Type(dataType)
	if err != nil {
		return err
	}
	if rules.OutOfRange == "wrap" && stored.Widened().Kind == meta.Float {
		return errors.New(`"wrap" needs an integer "data_type"`)
	}
	if stored.Kind == meta.Small {
		return b.castFromSmall(stored, rules, maps)
	}
	decode, decodeErr := castDirection(stored, b.dtype, rules, maps, "decode")
	encode, encodeErr := castDirection(b.dtype, stored, rules, maps, "encode")
	if err := cmp.Or(decodeErr, encodeErr); err != nil {
		return err
	}
	b.convertFill(encode, stored)
	return b.pushElementwise(b.dtype, stored, decode, nil)
}

// castDirection returns a cast of the elements that from is widened to.
func castDirection(from, to meta.DataType, rules numeric.CastRules, maps meta.Object, direction string) (numeric.Func, error) {
	var pairs []json.RawMessage
	if err := maps.Decode(direction, &pairs); err != nil {
		return nil, err
	}
	for _, text := range pairs {
		var pair []json.RawMessage
		if meta.Unmarshal(text, &pair) != nil || len(pair) != 2 {
			return nil, errors.New(`an entry of "scalar_map" is not a pair`)
		}
		key, keyErr := from.ParseScalar(pair[0])
		value, valueErr := to.ParseScalar(pair[1])
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return nil, fmt.Errorf(`"scalar_map": %w`, err)
		}
		rules.Map = append(rules.Map, [2][]byte{from.ToWidened(key), value})
	}
	return numeric.CastValue(from.Widened(), to, rules)
}
