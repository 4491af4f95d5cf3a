package keystore

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
)

// The parts of RFC 7292 (PKCS12) and RFC 9579 (its PBMAC1 checksum) that withPlaceholderKey needs.
var (
	oidData       = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidKeyBag     = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	oidPBKDF2     = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}
	oidPBMAC1     = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}
	oidHMACSHA256 = asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}
)

type pfx struct {
	Version int
	Safe    dataContent
	MAC     macData `asn1:"optional"`
}

type dataContent struct {
	Type asn1.ObjectIdentifier
	Data []byte `asn1:"tag:0,explicit"`
}

type keyBag struct {
	Type asn1.ObjectIdentifier
	Key  asn1.RawValue
}

type macData struct {
	Digest     digestInfo
	Salt       []byte
	Iterations int `asn1:"optional,default:1"`
}

type digestInfo struct {
	Algorithm pkix.AlgorithmIdentifier
	Sum       []byte
}

type pbmac1Params struct {
	KDF struct {
		Algorithm asn1.ObjectIdentifier
		Params    pbkdf2Params
	}
	MAC pkix.AlgorithmIdentifier
}

type pbkdf2Params struct {
	Salt       []byte
	Iterations int
	KeyLength  int
	PRF        pkix.AlgorithmIdentifier
}

// withPlaceholderKey returns the store with a worthless key added. go-pkcs12 gives up certificates only when they have
// Java's trust mark or come with a key, and those from `openssl pkcs12 -export -nokeys` have neither. Adding a key
// leaves all the decryption, old ciphers included, to the library. The result never leaves memory.
func withPlaceholderKey(data []byte, password string) ([]byte, error) {
	var store pfx
	if _, err := asn1.Unmarshal(data, &store); err != nil {
		return nil, err
	}
	var items []asn1.RawValue
	if _, err := asn1.Unmarshal(store.Safe.Data, &items); err != nil {
		return nil, err
	}
	item, err := placeholderItem()
	if err != nil {
		return nil, err
	}
	if store.Safe.Data, err = asn1.Marshal(append(items, asn1.RawValue{FullBytes: item})); err != nil {
		return nil, err
	}
	if store.MAC, err = checksum(store.Safe.Data, password); err != nil {
		return nil, err
	}
	return asn1.Marshal(store)
}

func placeholderItem() ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return nil, err
	}
	bags, err := asn1.Marshal([]keyBag{{oidKeyBag, asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: key}}})
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(dataContent{oidData, bags})
}

func checksum(content []byte, password string) (macData, error) {
	salt := make([]byte, 16)
	params := pbmac1Params{MAC: pkix.AlgorithmIdentifier{Algorithm: oidHMACSHA256}}
	params.KDF.Algorithm = oidPBKDF2
	params.KDF.Params = pbkdf2Params{Salt: salt, Iterations: 1, KeyLength: sha256.Size, PRF: params.MAC}
	encoded, err := asn1.Marshal(params)
	if err != nil {
		return macData{}, err
	}
	key, err := pbkdf2.Key(sha256.New, password, salt, 1, sha256.Size)
	if err != nil {
		return macData{}, err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	algorithm := pkix.AlgorithmIdentifier{Algorithm: oidPBMAC1, Parameters: asn1.RawValue{FullBytes: encoded}}
	return macData{Digest: digestInfo{algorithm, mac.Sum(nil)}, Salt: salt, Iterations: 1}, nil
}
