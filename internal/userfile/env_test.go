package userfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEnvValueIsReadAsWrittenAndTheNextLineToo(t *testing.T) {
	for line, want := range map[string]string{
		"A=short_description=Disk full": "short_description=Disk full",
		"export A = b ":                 "b",
		"\ufeff\tA=b\r":                 "b",
		"A=a#b":                         "a#b",
		"A=#b":                          "#b",
		"A=b # one # two":               "b",
		"A= # nothing":                  "",
		"A=":                            "",
		`A=""`:                          "",
		`A=pa$WORD${B}$$\n`:             `pa$WORD${B}$$\n`,
		`A="$B \"x\"\t\u00e9\\" # note`: "$B \"x\"\té\\",
		`A=' a #"\'`:                    ` a #"\`,
		"A=\"one\r\ntwo\"":              "one\ntwo",
		"A=\"\"\"one \"1\"\ntwo\"\"\"":  "one \"1\"\ntwo",
		"A=at>javascript:gs.dateGenerate('1','2')": "at>javascript:gs.dateGenerate('1','2')",
		"A='abc":                          "'abc",
		"A='abc'":                         "'abc'",
		"A='a b'":                         "a b",
		"A=a=1 #^b=2":                     "a=1",
		`A="aLIKEticket #42^b=1"`:         "aLIKEticket #42^b=1",
		"A='a':'b'":                       "'a':'b'",
		"# caf\xe9\n\n  # it's\nA=1\nA=é": "é",
	} {
		variables, err := Env([]byte(line + "\nmy-b=\"true\""))
		require.NoError(t, err, line)
		assert.Equal(t, map[string]string{"A": want, "my-b": "true"}, variables, line)
	}
}

func TestBadEnvLineIsRefusedByItsNumberAlone(t *testing.T) {
	for _, line := range []string{
		"hunter2", "A hunter2=1", "=hunter2", `A="hunter2`, "A='hunter2 x", `A="hunter2"x`, `A="C:\hunter2"`, "A=hunter2\xe9", "A: hunter2",
		"A=short_descriptionLIKEhunter2 #42^active=true",
	} {
		_, err := Env([]byte("# note\nPEM=\"a\nb\"\n" + line + "\nB=\"1\"\nC='1'\n"))
		require.ErrorContains(t, err, "line 4 ", line)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestASingleQuoteNeverSwallowsLaterLines(t *testing.T) {
	variables, err := Env([]byte("A='abc\nKAFKA_TLS=true\nB=x\nC=xyz'\n"))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"A": "'abc", "KAFKA_TLS": "true", "B": "x", "C": "xyz'"}, variables)
}
