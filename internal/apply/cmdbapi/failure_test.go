package cmdbapi_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/cmdbapi"
	"github.com/snconnect/snconnect/internal/fake"
)

const badOne = 17

// writeAmongGood returns the result of one message in a batch of 40, all the others of which must be written.
func (r *rig) writeAmongGood(body string) apply.Result {
	r.Helper()
	results := r.Write(r.messages(40, func(n int) string {
		if n == badOne {
			return body
		}
		return membership(server(n), cluster(1, ""))
	})...)
	odd := results[badOne]
	for _, result := range slices.Delete(results, badOne, badOne+1) {
		require.NoError(r, result.Err)
		require.NotNil(r, r.In.Get(servers, result.SysID))
	}
	require.GreaterOrEqual(r, len(r.links()), 39)
	return odd
}

func isBad(values fake.Row) bool { return values["name"] == fmt.Sprint("web", badOne) }

func TestABadMessageFailsAloneWithTheInstancesReason(t *testing.T) {
	for reason, body := range map[string]string{
		"MISSING_MATCHING_ATTRIBUTES": membership(`{"className":"cmdb_ci_server","values":{"os":"Linux"}}`, cluster(1, "")),
		"MISSING_DEPENDENCY":          `{"className":"cmdb_ci_appl","values":{"name":"tomcat"}}`,
		"invalid sys_id":              server(badOne, `"sys_id":"0123"`),
		"invalid data source":         `{"className":"cmdb_ci_server","values":{"name":"x"},"sys_object_source_info":{"source_name":"Typo"}}`,
		"invalid relation type":       `{"items":[` + server(badOne) + `,` + cluster(1, "") + `],"relations":[{"parent":0,"child":1,"type":"Likes"}]}`,
	} {
		t.Run(reason, func(t *testing.T) {
			withEachReading(t, func(r *rig) {
				result := r.writeAmongGood(body)
				assert.Equal(r, apply.Rejected, result.Outcome)
				assert.Contains(r, result.Detail+result.Message, reason)
				assert.ErrorContains(r, result.Err, reason)
			})
		})
	}
}

func TestAnErrorNamesTheItemOrRelationByItsPlaceInTheMessage(t *testing.T) {
	for body, want := range map[string]string{
		membership(server(badOne), `{"className":"cmdb_ci_cluster"}`):                     "item 1: MISSING_MATCHING_ATTRIBUTES",
		strings.Replace(membership(server(badOne), cluster(1, "")), "Members", "Fans", 1): "relation 0: INVALID_INPUT_DATA",
	} {
		with(t, switches{Reversed: true}, func(r *rig) { assert.ErrorContains(r, r.writeAmongGood(body).Err, want) })
	}
}

// The instance's words name the data source in each of these, although nothing is wrong with it.
func TestABadMessageIsNotTakenForAWrongDataSource(t *testing.T) {
	for body, reason := range map[string]string{
		server(1, `"discovery_source":"ImportSet 2"`):                       "invalid data source [ImportSet 2]",
		server(1, `"sys_id":"data source [ImportSet]"`):                     "invalid sys_id",
		strings.Replace(server(1), `"i-1"`, `"i-1","source_name":"Imp"`, 1): "invalid data source [Imp]",
		`{"className":"cmdb_ci_server","values":{}}`:                        "MISSING_MATCHING_ATTRIBUTES",
		server(1): "INSERT_NOT_ALLOWED_FOR_SOURCE",
	} {
		for _, filed := range []bool{false, true} {
			with(t, switches{ChecksSourceField: true, MayOnlyUpdate: "ImportSet", FilesFailures: filed}, func(r *rig) {
				r.source = "ImportSet"
				assert.ErrorContains(r, r.one(body).Err, reason)
				assert.Empty(r, r.Warnings())
			})
		}
	}
}

func TestAMessageThatDrawsARefusalOfItsCallFailsAlone(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusUnprocessableEntity} {
		with(t, switches{BadClassAs: status}, func(r *rig) {
			result := r.writeAmongGood(`{"className":"cmdb_ci_typo","values":{"name":"x"}}`)
			assert.Equal(r, apply.Rejected, result.Outcome, status)
			assert.Equal(r, "Invalid table cmdb_ci_typo", result.Message, status)
		})
	}
}

func TestResultsWithoutIndicesAreBelievedOnlyOfAMessageThatIsAlone(t *testing.T) {
	with(t, switches{NoIndices: true, Reversed: true}, func(r *rig) {
		results := r.Write(r.messages(20, func(n int) string { return server(n) })...)
		for n, result := range results {
			require.NoError(r, result.Err)
			assert.Equal(r, r.byName(servers)[fmt.Sprint("web", n)]["sys_id"], result.SysID)
		}
	})
	with(t, switches{NoIndices: true}, func(r *rig) {
		assert.ErrorContains(r, r.writeAmongGood(membership(`{"className":"cmdb_ci_server"}`, cluster(1, ""))).Err, "MISSING_MATCHING")
	})
}

func TestGoodMessagesAreNotRepeatedForABadOne(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		result := r.writeAmongGood(membership(`{"className":"cmdb_ci_server","values":{}}`, cluster(1, "")))
		assert.Len(r, r.In.Writes(servers, ""), 39)
		items := result.Details.(cmdbapi.Items)
		assert.Equal(r, "MISSING_MATCHING_ATTRIBUTES", items[0].Errors[0].Code)
		assert.Equal(r, r.byName(clusters)["cluster1"]["sys_id"], items[1].SysID, "the part that was written")
	})
}

func TestAnErrorThatMayFollowFromANeighboursItemIsNotTheMessages(t *testing.T) {
	with(t, switches{NoDeduplication: true, LooseEndsAs: "INVALID_INPUT_DATA"}, func(r *rig) {
		assert.NoError(r, r.writeAmongGood(membership(server(badOne), cluster(1, ""))).Err)
	})
}

func TestSeveralMatchesHaveTheirOwnClass(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		for range 5 {
			r.In.Insert(servers, fake.Row{"name": "web1"})
		}
		assert.Equal(r, apply.ClassSeveralMatches, r.one(server(1)).Class)
	})
}

func TestAMessageThatBreaksItsCallOrGetsNoResultIsNeverAcknowledged(t *testing.T) {
	for name, s := range map[string]switches{"500": {Breaks: isBad}, "no result": {Forgets: isBad}} {
		with(t, s, func(r *rig) {
			assert.Equal(r, apply.Unknown, r.writeAmongGood(membership(server(badOne), cluster(1, ""))).Outcome, name)
		})
	}
	with(t, switches{ForgetsRelations: true}, func(r *rig) {
		assert.ErrorContains(r, r.one(membership(server(1), cluster(1, ""))).Err, "lacks the result")
	})
}

func TestALockIsWaitedOut(t *testing.T) {
	withEachReading(t, func(r *rig) {
		until := time.Now().Add(10 * time.Minute)
		r.set(func(s *switches) {
			s.Refuse = func(values fake.Row) string {
				return map[bool]string{true: "LOCK_TIMEOUT"}[isBad(values) && time.Now().Before(until)]
			}
		})
		assert.NoError(r, r.writeAmongGood(membership(server(badOne), cluster(1, ""))).Err)
		assert.Len(r, r.links(), 40)
		assert.NotZero(r, r.Warned("LOCK_TIMEOUT"))
	})
}

func TestMessagesShareACallAgainAfterALostAnswer(t *testing.T) {
	for _, fault := range fake.LostAnswers() {
		with(t, switches{}, func(r *rig) {
			r.FailNextWrite(fault)
			require.NoError(r, r.writeAmongGood(membership(server(badOne), cluster(1, ""))).Err)
			assert.Len(r, r.byName("cmdb_ci"), 41, fault.Kind)
			assert.Less(r, len(r.calls()), 6, fault.Kind)
		})
	}
}

func TestAWrongDataSourceEndsTheStart(t *testing.T) {
	for _, s := range []switches{{}, {BadSourceIsFiled: true}, {OldFailures: true}} {
		with(t, s, func(r *rig) {
			r.source = "Typo & Co"
			err := r.Restart()
			assert.ErrorIs(r, err, apply.ErrPermanent)
			assert.ErrorContains(r, err, `data_source "Typo & Co"; use a choice of cmdb_ci.discovery_source`)
			assert.Empty(r, r.calls())
		})
	}
}

func TestAMissingRoleIsNamedAndNoTableIsBlamed(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusUnauthorized, http.StatusBadRequest} {
		with(t, switches{DeniedAs: status}, func(r *rig) {
			err := r.Restart()
			require.Error(r, err)
			assert.Contains(r, strings.Replace(err.Error(), "The user needs the role", "", 1), "the role itil or asset", status)
			assert.NotContains(r, err.Error(), "table")
		})
	}
}

func TestAGatewayThatQuotesTheURLDoesNotEndTheStart(t *testing.T) {
	with(t, switches{}, func(r *rig) {
		r.Transport = answering{r.Transport, "/queryEnhanced", http.StatusBadGateway,
			`{"error":{"message":"no upstream for /api/now/identifyreconcile/queryEnhanced?sysparm_data_source=ServiceNow"}}`}
		err := r.Restart()
		assert.ErrorContains(r, err, "no upstream")
		assert.NotErrorIs(r, err, apply.ErrPermanent)
	})
}

func TestALostRoleOrDataSourceHoldsTheStream(t *testing.T) {
	other := []string{"ServiceNow"}
	for name, broken := range map[string]switches{
		"403": {DeniedAs: http.StatusForbidden}, "401": {DeniedAs: http.StatusUnauthorized}, "400": {DeniedAs: http.StatusBadRequest},
		"500":             {DeniedAs: http.StatusInternalServerError},
		"403 to writes":   {DeniesOnlyWrites: true},
		"source":          {DataSources: other},
		"source, old":     {DataSources: other, OldFailures: true},
		"source, filed":   {DataSources: other, BadSourceIsFiled: true},
		"source, untried": {DataSources: other, DryRunAnySource: true},
	} {
		for _, count := range []int{1, 40} {
			if broken.DeniesOnlyWrites {
				count = max(count, apply.DefaultPolicy.OutageThreshold) // Fewer may be at fault themselves.
			}
			with(t, switches{}, func(r *rig) {
				r.source = "ImportSet"
				r.Started()
				r.set(func(s *switches) { *s = broken })
				time.AfterFunc(time.Hour, func() { r.set(func(s *switches) { *s = switches{} }) })
				results := r.Write(r.messages(count, func(n int) string { return server(n) })...)
				assert.Equal(r, map[apply.Outcome]int{apply.Created: count}, applytest.Tally(results), name)
				words := map[bool]string{true: "does not take the data_source"}[broken.DataSources != nil]
				assert.NotZero(r, r.Warned(cmp.Or(words, fmt.Sprint(cmp.Or(broken.DeniedAs, http.StatusForbidden)))), "%s: %q", name, r.Warnings())
			})
		}
	}
}

// answering gives one answer to every request for an endpoint.
type answering struct {
	http.RoundTripper
	endpoint string
	status   int
	body     string
}

func (a answering) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := a.RoundTripper.RoundTrip(req)
	if err == nil && strings.HasSuffix(req.URL.Path, a.endpoint) {
		resp.StatusCode, resp.Body, resp.ContentLength = a.status, io.NopCloser(strings.NewReader(a.body)), -1
	}
	return resp, err
}

func TestOnlyAnAnswerThatProvesTheWriteIsASuccess(t *testing.T) {
	const good = `"operation":"INSERT","sysId":"a1","inputIndices":[0]`
	for result, want := range map[string]apply.Outcome{
		`{"items":[{` + good + `,"relatedItems":["b2"],"warnings":[{"error":"W"}]}]}`:                   apply.Created,
		`{"items":[{` + good + `}],"hasError":true}`:                                                    apply.Rejected,
		`{"items":[{` + good + `,"errorCount":1}]}`:                                                     apply.Rejected,
		`{"items":[{` + good + `,"relatedItems":[{"errors":[{"error":"E"}]}]}]}`:                        apply.Rejected,
		`{"items":[{"operation":"INSERT_AS_INCOMPLETE","sysId":"a1","inputIndices":[0]}]}`:              apply.Rejected,
		`{"items":[{"operation":"INSERT_INCOMPLETE","sysId":"a1","inputIndices":[0]}]}`:                 apply.Rejected,
		`{"items":[{"errors":[{"error":"INVALID_INPUT_DATA","message":"bad sys_id or data source"}]}]}`: apply.Rejected,
		`{"items":[{"operation":"INSERT","sysId":"Unknown","inputIndices":[0]}]}`:                       apply.Unknown,
		`{"items":[{"operation":"INSERT","sysId":"a1","inputIndices":[7,-1]}]}`:                         apply.Unknown,
		`{"items":[{"operation":"DELETE","sysId":"a1","inputIndices":[0]}]}`:                            apply.Unknown,
		`{"items":[{"operation":"INSERT","sysId":"a1"},{"operation":"INSERT","sysId":"b2"}]}`:           apply.Unknown,
		`{"items":[]}`: apply.Unknown,
	} {
		with(t, switches{}, func(r *rig) {
			r.Transport = answering{r.Transport, "/enhanced", http.StatusOK, `{"result":` + result + `}`}
			assert.Equal(r, want, r.one(server(1)).Outcome, result)
		})
	}
	with(t, switches{}, func(r *rig) {
		r.Transport = answering{r.Transport, "/enhanced", http.StatusOK, `{"error":{"message":"Script failed"},"status":"failure"}`}
		assert.ErrorContains(r, r.one(server(1)).Err, "Script failed")
	})
}
