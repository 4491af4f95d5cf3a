package starter

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/yamltext"
)

// Variables says, for a command's help, what WithClient reads.
const Variables = `The connection comes from SERVICENOW_URL, and from one of:
  SERVICENOW_USERNAME and SERVICENOW_PASSWORD
  SERVICENOW_CLIENT_ID and SERVICENOW_CLIENT_SECRET, for OAuth; with the two above, by the password grant
  SERVICENOW_API_KEY
Each secret may instead be in a file that its _FILE variable names. docs/first-pipeline.md lists the rest.`

const instancePrefix = "SERVICENOW_"

func isSet(variable string) bool { return os.Getenv(variable) != "" }

// has reports whether a field has a variable, for itself or for its file.
func has(field string) bool {
	variable := instancePrefix + strings.ToUpper(field)
	return isSet(variable) || isSet(variable+"_FILE")
}

// connectionFields names the variables that are set, and holds none of their values.
func connectionFields() (string, error) {
	if !isSet(instancePrefix + "URL") {
		return "", errors.New("SERVICENOW_URL is not set; export the instance's name or address in it, or add --env-file FILE")
	}
	login, err := loginFields()
	stores := section("keystore", references(instancePrefix+"KEYSTORE_", "path key_path password password_file")) +
		section("truststore", references(instancePrefix+"TRUSTSTORE_", "path password password_file"))
	return references(instancePrefix, "url base_path proxy_url") +
		section("headers", headerFields()) + section("auth", login) + section("tls", stores), err
}

var headerVariable = regexp.MustCompile(`^(` + instancePrefix + `HEADER_(\w+))=.`)

// headerFields makes the header X-Gateway-Key of the variable SERVICENOW_HEADER_X_GATEWAY_KEY.
func headerFields() string {
	var text strings.Builder
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		if match := headerVariable.FindStringSubmatch(setting); match != nil {
			name := http.CanonicalHeaderKey(strings.ReplaceAll(match[2], "_", "-"))
			fmt.Fprintf(&text, secretField, yamltext.Scalar(name), match[1])
		}
	}
	return text.String()
}

func loginFields() (string, error) {
	const password = " username password password_file"
	switch kind := cmp.Or(strings.ToLower(os.Getenv(instancePrefix+"AUTH_TYPE")), impliedLogin()); kind {
	case "basic":
		return references(instancePrefix, password), nil
	case "api_key":
		return "type: api_key\n" + references(instancePrefix, "api_key api_key_file"), nil
	case "none":
		return "type: none\n", nil
	case "oauth2":
		grant := cmp.Or(strings.ToLower(os.Getenv(instancePrefix+"GRANT")), impliedGrant())
		own, known := map[string]string{
			"client_credentials": "", "password": password,
			"jwt_bearer": " username private_key_file private_key_password private_key_password_file key_id issuer",
		}[grant]
		if !known {
			return "", errors.New("SERVICENOW_GRANT must be client_credentials, password or jwt_bearer")
		}
		return "type: oauth2\ngrant: " + grant + "\n" +
			references(instancePrefix, "client_id client_secret client_secret_file token_url scope"+own), nil
	case "":
		return "", errors.New("no login is set; export SERVICENOW_USERNAME and SERVICENOW_PASSWORD, or SERVICENOW_CLIENT_ID and " +
			"SERVICENOW_CLIENT_SECRET for OAuth, or SERVICENOW_API_KEY; or add --env-file FILE")
	default:
		return "", errors.New("SERVICENOW_AUTH_TYPE must be basic, oauth2, api_key or none")
	}
}

func impliedLogin() string {
	switch {
	case has("client_id"), has("client_secret"):
		return "oauth2"
	case has("api_key"):
		return "api_key"
	case has("username"), has("password"):
		return "basic"
	case has("keystore_path"):
		return "none"
	}
	return ""
}

func impliedGrant() string {
	switch {
	case has("private_key"):
		return "jwt_bearer"
	case has("username") && has("password"):
		return "password"
	}
	return "client_credentials"
}

// secretField is a block that states its indentation, since nothing else keeps every character of what is pasted into it.
const secretField = "%s: |2-\n  ${%s}\n"

// references writes those of the fields whose variable is set. The variable is the field's name behind the prefix.
func references(prefix, fields string) string {
	var text strings.Builder
	for field := range strings.FieldsSeq(fields) {
		variable := prefix + strings.ToUpper(field)
		mayHoldAnything := slices.Contains([]string{"password", "client_secret", "api_key", "private_key_password", "proxy_url"}, field)
		switch {
		case !isSet(variable):
		case mayHoldAnything || strings.Contains(os.Getenv(variable), "'"):
			fmt.Fprintf(&text, secretField, field, variable)
		default:
			fmt.Fprintf(&text, "%s: '${%s}'\n", field, variable)
		}
	}
	return text.String()
}

// section is empty if its fields are.
func section(name, fields string) string {
	if fields == "" {
		return ""
	}
	return name + ":\n" + indent(2, fields) + "\n"
}

// indent drops the last line's end.
func indent(spaces int, lines string) string {
	margin := strings.Repeat(" ", spaces)
	return margin + strings.ReplaceAll(strings.TrimSuffix(lines, "\n"), "\n", "\n"+margin)
}
