package change

import (
	"math"

	"github.com/oxygen-vcs/oxy/identity"
	"github.com/oxygen-vcs/oxy/internal/codec"
)

// Summarize is Decode without the edits, the dependencies and the origin, for a body that has been checked before.
func Summarize(id ID, signer identity.KeyID, data []byte) (*Change, error) {
	c, r := &Change{ID: id, Signer: signer}, codec.NewReader(data)
	r.Fields(0b111, func(key uint64) {
		switch key {
		case 1:
			c.Author = r.ID()
		case 2:
			c.Time = r.Int(math.MaxInt64)
		case 3:
			c.Message = r.Text()
		case 6:
			c.Folds = readIDs(r)
		default:
			r.Skip()
		}
	})
	if err := r.End(); err != nil {
		return nil, invalid("%w", err)
	}
	return c, nil
}
