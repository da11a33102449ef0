// Package vrf is ECVRF-EDWARDS25519-SHA512-TAI of RFC 9381: a keyed hash that
// only the key's holder can compute, and anyone can check. Even a holder who
// chose the key with care can prove just one output for an input.
package vrf

import (
	"bytes"
	"crypto/sha512"
	"errors"
	"slices"

	"filippo.io/edwards25519"
)

const (
	suite         = 3
	pointSize     = 32
	challengeSize = 16
	proofSize     = pointSize + challengeSize + 32
)

// What each hash is for.
const (
	forCurve = 1 + iota
	forChallenge
	forOutput
)

// An Output is the hash of one input.
type Output = [sha512.Size]byte

// A PublicKey checks proofs.
type PublicKey struct {
	point   *edwards25519.Point
	encoded []byte
}

// ParsePublicKey refuses a point of small order, with which an input could have two outputs.
func ParsePublicKey(encoded []byte) (*PublicKey, error) {
	point, ok := decode(encoded)
	if !ok || isIdentity(new(edwards25519.Point).MultByCofactor(point)) {
		return nil, errors.New("not a usable Ed25519 public key")
	}
	return &PublicKey{point, slices.Clone(encoded)}, nil
}

// Bytes returns what ParsePublicKey reads.
func (k *PublicKey) Bytes() []byte { return slices.Clone(k.encoded) }

// A PrivateKey makes proofs.
type PrivateKey struct {
	PublicKey
	scalar   *edwards25519.Scalar
	nonceKey []byte
}

// NewPrivateKey derives a key from a secret that has no other use.
func NewPrivateKey(seed [32]byte) *PrivateKey {
	expanded := sha512.Sum512(seed[:])
	scalar, _ := new(edwards25519.Scalar).SetBytesWithClamping(expanded[:32]) // fails only on another length
	point := new(edwards25519.Point).ScalarBaseMult(scalar)
	return &PrivateKey{PublicKey{point, point.Bytes()}, scalar, expanded[32:]}
}

// Prove returns the input's hash, and the proof that it is right.
func (k *PrivateKey) Prove(input []byte) (Output, []byte) {
	h := k.toCurve(input)
	gamma := new(edwards25519.Point).ScalarMult(k.scalar, h)
	hBytes, gammaBytes := h.Bytes(), gamma.Bytes()
	wide := sha512.Sum512(slices.Concat(k.nonceKey, hBytes))
	nonce, _ := new(edwards25519.Scalar).SetUniformBytes(wide[:]) // fails only on another length
	c := k.challenge(hBytes, gammaBytes, new(edwards25519.Point).ScalarBaseMult(nonce), new(edwards25519.Point).ScalarMult(nonce, h))
	s := new(edwards25519.Scalar).MultiplyAdd(shortScalar(c), k.scalar, nonce)
	return output(gamma), slices.Concat(gammaBytes, c, s.Bytes())
}

// Verify returns the input's hash if the proof holds.
func (k *PublicKey) Verify(input, proof []byte) (Output, bool) {
	if len(proof) != proofSize {
		return Output{}, false
	}
	gammaBytes, cBytes := proof[:pointSize], proof[pointSize:pointSize+challengeSize]
	gamma, ok := decode(gammaBytes)
	s, err := new(edwards25519.Scalar).SetCanonicalBytes(proof[pointSize+challengeSize:])
	if !ok || err != nil {
		return Output{}, false
	}
	// The points are negated, not c: they may lie outside the group of prime order.
	c, h := shortScalar(cBytes), k.toCurve(input)
	u := new(edwards25519.Point).VarTimeDoubleScalarBaseMult(c, new(edwards25519.Point).Negate(k.point), s)
	v := new(edwards25519.Point).VarTimeMultiScalarMult(
		[]*edwards25519.Scalar{s, c}, []*edwards25519.Point{h, new(edwards25519.Point).Negate(gamma)})
	if !bytes.Equal(cBytes, k.challenge(h.Bytes(), gammaBytes, u, v)) {
		return Output{}, false
	}
	return output(gamma), true
}

func (k *PublicKey) toCurve(input []byte) *edwards25519.Point {
	for try := range 256 {
		sum := hash(forCurve, k.encoded, input, []byte{byte(try)})
		if point, ok := decode(sum[:pointSize]); ok && !isIdentity(point.MultByCofactor(point)) {
			return point
		}
	}
	panic("vrf: 256 hashes in a row missed the curve") // each has an even chance
}

func (k *PublicKey) challenge(h, gamma []byte, u, v *edwards25519.Point) []byte {
	sum := hash(forChallenge, k.encoded, h, gamma, u.Bytes(), v.Bytes())
	return sum[:challengeSize]
}

func output(gamma *edwards25519.Point) Output {
	return hash(forOutput, new(edwards25519.Point).MultByCofactor(gamma).Bytes())
}

func hash(purpose byte, parts ...[]byte) Output {
	return sha512.Sum512(slices.Concat([]byte{suite, purpose}, slices.Concat(parts...), []byte{0}))
}

func shortScalar(challenge []byte) *edwards25519.Scalar {
	var padded [32]byte
	copy(padded[:], challenge)
	s, _ := new(edwards25519.Scalar).SetCanonicalBytes(padded[:]) // 128 bits are below the order
	return s
}

// decode is as strict as RFC 8032, where the library accepts other spellings of a point.
func decode(encoded []byte) (*edwards25519.Point, bool) {
	point, err := new(edwards25519.Point).SetBytes(encoded)
	return point, err == nil && bytes.Equal(point.Bytes(), encoded)
}

func isIdentity(p *edwards25519.Point) bool { return p.Equal(edwards25519.NewIdentityPoint()) == 1 }
