package attachmentapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/fake"
)

type settings = fake.AttachmentSettings

func TestALostAnswerOrAReplayStoresOneFile(t *testing.T) {
	for _, noHash := range []bool{false, true} {
		for _, fault := range fake.LostAnswers() {
			run(t, fmt.Sprint(fault.Kind, " without a hash: ", noHash), settings{NoHash: noHash}, func(r *rig) {
				fault.CommitDelay = 3 * time.Second
				r.FailNextWrite(fault)
				first := r.Write(r.file("a.log", "one"))[0]
				assert.Equal(r, apply.Created, first.Outcome)
				assert.Equal(r, 1, r.Settlements(apply.SettledFound))

				require.NoError(r, r.Restart())
				again := r.Write(r.file("a.log", "one"), r.file("a.log", "two"), r.file("b.log", "one"))
				assert.Equal(r, []apply.Outcome{apply.Duplicate, apply.Created, apply.Created}, outcomes(again))
				assert.Equal(r, first.SysID, again[0].SysID)
				assert.ElementsMatch(r, []string{"a.log=one", "a.log=two", "b.log=one"}, r.stored())
			})
		}
	}
}

func TestAWriteThatOutlivesItsProcessIsWaitedFor(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		r.FailNextWrite(fake.Fault{CommitDelay: 4 * time.Second})
		r.Write(r.file("a.log", "one"))
		require.NoError(r, r.Restart())
		assert.Equal(r, apply.Duplicate, r.Write(r.file("a.log", "one"))[0].Outcome)

		r.FailNextWrite(fake.Fault{CommitDelay: 4 * time.Second})
		r.Write(r.removal("a.log"))
		require.NoError(r, r.Restart())
		assert.Equal(r, apply.Created, r.Write(r.file("a.log", "one"))[0].Outcome)
	})
}

func TestAListThatLagsNeitherRepeatsNorLosesAFile(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		r.In.Set(func(s *fake.Settings) { s.ReplicaLag = 4 * time.Second })
		assert.Equal(r, []apply.Outcome{apply.Created, apply.Duplicate}, outcomes(r.Write(r.file("a", "1"), r.file("a", "1"))))
		time.Sleep(time.Minute)
		assert.Equal(r, []apply.Outcome{apply.Deleted, apply.Created}, outcomes(r.Write(r.removal("a"), r.file("a", "1"))))
		assert.Equal(r, []string{"a=1"}, r.stored())
	})
}

func TestAFileIsFoundBehindManyOthers(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		r.In.Set(func(s *fake.Settings) { s.MaxLimit, s.OmitTotal = 100, true })
		for i := range 250 {
			r.In.Attach("incident", r.incident, fmt.Sprint("other ", i), nil, nil)
		}
		r.In.Attach("incident", r.incident, "a^b", []byte("x"), fake.Row{"sys_id": strings.Repeat("f", 32)})
		assert.Equal(r, apply.Duplicate, r.Write(r.file("a^b", "x"))[0].Outcome)
	})
}

func TestANameStaysText(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		var messages []message
		var want []string
		for _, name := range []string{
			"../../etc/passwd", "a&table_name=sys_user", "a^ORfile_name!=x", "javascript:gs.now()", "a b+c%20#?,.txt", "nul\x00.txt",
			"line\r\nX-Evil: 1", "résumé 日本.pdf", "A.txt", "a.txt", " padded ", "NULL", strings.Repeat("é", 500),
		} {
			messages, want = append(messages, r.file(name, "x")), append(want, name+"=x")
		}
		assert.Equal(r, map[apply.Outcome]int{apply.Created: len(want)}, applytest.Tally(r.Write(messages...)))
		require.NoError(r, r.Restart())
		assert.Equal(r, map[apply.Outcome]int{apply.Duplicate: len(want)}, applytest.Tally(r.Write(messages...)))
		assert.ElementsMatch(r, want, r.stored())
	})
	run(t, "cut by the instance", settings{MaxNameLength: 100}, func(r *rig) {
		long := r.file(strings.Repeat("n", 150), "x")
		assert.Equal(r, []string{"file_name"}, r.Write(long)[0].Dropped)
		require.NoError(r, r.Restart())
		assert.Equal(r, apply.Duplicate, r.Write(long)[0].Outcome)
	})
}

func TestANameThatBeginsAnotherIsAnotherFile(t *testing.T) {
	for _, name := range []string{strings.Repeat("報", 34) + ".pdf", strings.Repeat("n", 120) + ".pdf"} {
		run(t, "", settings{}, func(r *rig) {
			r.Write(r.file(name, "x"))
			results := r.Write(r.file(name+".bak", "x"), r.removal(name+".bak"), r.removal(name+".bak"))
			assert.Equal(r, []apply.Outcome{apply.Created, apply.Deleted, apply.NotFound}, outcomes(results))
			assert.Equal(r, []string{name + "=x"}, r.stored())
		})
	}
}

func TestAHiddenFileIsNotTakenForAMissingOne(t *testing.T) {
	hide := func(r *rig, on bool) { r.In.HideWhere(attachmentapi.Table, func(*fake.Record) bool { return on }) }
	for _, name := range []string{"a.txt", "é.txt"} {
		run(t, "after a lost answer", settings{}, func(r *rig) {
			hide(r, true)
			r.FailNextWrite(fake.Fault{Kind: fake.Reset, AfterCommit: true})
			result := r.Write(r.file(name, "1"))[0]
			assert.Equal(r, apply.Unknown, result.Outcome)
			assert.ErrorContains(r, result.Err, "grant the user read on sys_attachment")
			assert.Len(r, r.stored(), 1)
		})
	}
	for name, c := range map[string]struct {
		again func(r *rig, name, id string) message
		want  apply.Outcome
	}{
		"a replay":         {func(r *rig, name, _ string) message { return r.file(name, "1") }, apply.Duplicate},
		"a delete by name": {func(r *rig, name, _ string) message { return r.removal(name) }, apply.Deleted},
		"a delete by id": {func(r *rig, _, id string) message {
			m := r.removal("")
			m.SysID = id
			return m
		}, apply.Deleted},
	} {
		run(t, name, settings{}, func(r *rig) {
			var messages []message
			for _, name := range []string{"a", "b", "c"} {
				messages = append(messages, c.again(r, name, r.In.Attach("incident", r.incident, name, []byte("1"), nil)))
			}
			hide(r, true)
			time.AfterFunc(time.Hour, func() { hide(r, false) })
			assert.Equal(r, map[apply.Outcome]int{c.want: 3}, applytest.Tally(r.Write(messages...)))
		})
	}
	run(t, "of another name", settings{}, func(r *rig) {
		r.In.Hide(attachmentapi.Table, r.In.Attach("incident", r.incident, "secret", []byte("1"), nil))
		assert.Equal(r, []apply.Outcome{apply.Created, apply.Created}, outcomes(r.Write(r.file("a", "1"), r.file("é", "1"))))
		assert.Equal(r, apply.Rejected, r.Write(r.removal("secret"))[0].Outcome)
	})
}

func TestABadMessageFailsAloneWithItsReason(t *testing.T) {
	for reason, spoil := range map[string]func(*message){
		"exe is not an authorized file extension": func(m *message) { m.FileName = "a.exe" },
		"com.glide.attachment.max_size":           func(m *message) { m.Body = make([]byte, 11) },
		"No Record found":                         func(m *message) { m.SysID = "missing" },
		"the right to read and write its record":  func(m *message) { m.SysID = "hidden" },
		"Invalid table":                           func(m *message) { m.Table = "u_nothing" },
		"unauthorized to access table":            func(m *message) { m.Table = "cmdb_ci" },
		"not a table name":                        func(m *message) { m.Table = "incident^ORx=y" },
		"not a sys_id":                            func(m *message) { m.SysID = "a^NQsys_id!=x" },
		`"NULL" is not a sys_id`:                  func(m *message) { m.SysID = "NULL" },
		"not a media type":                        func(m *message) { m.ContentType = "text/plain\r\nX-Evil: 1" },
		"file_name is empty":                      func(m *message) { m.FileName = "" },
		"at most 1024 bytes":                      func(m *message) { m.FileName = strings.Repeat("a", 5000) },
		"a tombstone":                             func(m *message) { m.Tombstone = true },
		"upload or delete":                        func(m *message) { m.Operation = "insert" },
	} {
		statuses := []int{http.StatusBadRequest}
		if strings.Contains(reason, "extension") || strings.Contains(reason, "max_size") { // Their status is not documented.
			statuses = append(statuses, http.StatusForbidden, http.StatusInternalServerError, http.StatusOK)
		}
		for _, status := range statuses {
			run(t, fmt.Sprint(reason, status), settings{Extensions: []string{"txt"}, MaxSize: 10, RefusalStatus: status}, func(r *rig) {
				r.In.Hide("incident", r.In.Insert("incident", fake.Row{"sys_id": "hidden"}))
				r.In.SetAccess("cmdb_ci", func(a *fake.Access) { a.Denied = true })
				const bad = 50
				messages := r.files(100)
				spoil(&messages[bad])
				results := r.Write(messages...)
				assert.Equal(r, map[apply.Outcome]int{apply.Created: 99, apply.Rejected: 1}, applytest.Tally(results))
				assert.ErrorContains(r, results[bad].Err, reason)
				assert.Empty(r, results[bad].Table, "a message's own word labels no metric")
				assert.Len(r, r.stored(), 99)
			})
		}
	}
}

func TestALostRoleHoldsEveryFile(t *testing.T) {
	for name, deny := range map[string]func(*fake.Instance, bool){
		"all":                func(in *fake.Instance, on bool) { in.Set(func(s *fake.Settings) { s.RoleRevoked = on }) },
		"the table":          func(in *fake.Instance, on bool) { in.SetAccess("incident", func(a *fake.Access) { a.Denied = on }) },
		"reading the record": func(in *fake.Instance, on bool) { in.HideWhere("incident", func(*fake.Record) bool { return on }) },
		"writing the record": func(in *fake.Instance, on bool) {
			in.SetAccess("incident", func(a *fake.Access) { a.WriteDenied = on })
		},
	} {
		run(t, name, settings{}, func(r *rig) {
			r.Started()
			deny(r.In, true)
			time.AfterFunc(time.Hour, func() { deny(r.In, false) })
			results := r.Write(r.file("a", "1"), r.file("b", "2"), r.file("c", "3"))
			assert.Equal(r, map[apply.Outcome]int{apply.Created: 3}, applytest.Tally(results))
			assert.Positive(r, r.Warned("is held"))
		})
	}
}

func TestAnUnexplained403ForEveryFileHoldsTheStream(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		r.AnswerPosts(http.StatusForbidden, `{"error":{"message":"Operation Failed","detail":"Rolle fehlt"},"status":"failure"}`)
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 20}, applytest.Tally(r.Write(r.files(20)...)))
	})
}

func TestABare400ForEveryFileHoldsTheStream(t *testing.T) {
	for _, body := range applytest.Bare400s {
		run(t, body, settings{}, func(r *rig) {
			r.AnswerPosts(http.StatusBadRequest, body)
			assert.Equal(r, map[apply.Outcome]int{apply.Created: 20}, applytest.Tally(r.Write(r.files(20)...)))
		})
	}
}

func TestEvenOneFileIsHeldWhileTheOutputsOwnTableIsDenied(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		r.table = "incident"
		r.In.SetAccess("incident", func(a *fake.Access) { a.Denied = true })
		time.AfterFunc(time.Hour, func() { r.In.SetAccess("incident", func(a *fake.Access) { a.Denied = false }) })
		assert.Equal(r, apply.Created, r.Write(r.file("a", "1"))[0].Outcome)
	})
}

func TestAMisspeltTableFailsNoFile(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		r.table = "u_late"
		require.ErrorIs(r, r.Restart(), apply.ErrPermanent)

		isTable := func(req fake.Request) bool { return req.Table == r.table }
		r.In.SetFaults(fake.When(isTable, fake.Next(1, fake.Fault{Kind: fake.Unavailable})))
		require.NoError(r, r.Restart())
		time.AfterFunc(time.Hour, func() { r.Started().RejectHeld(r.Context()) })
		m := r.file("a", "1")
		m.Table = r.table
		assert.Equal(r, apply.ClassHeld, r.Write(m)[0].Class)
	})
}

func TestMissingRecordsAreNoOutage(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		r.incident = "missing"
		for _, result := range r.Write(r.files(10)...) {
			assert.Equal(r, apply.ClassNotFound, result.Class)
		}
	})
}

func TestWithoutAHashOrItsContentAFileIsKnownByItsSize(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound} {
		run(t, fmt.Sprint(status), settings{NoHash: true, WithheldStatus: status}, func(r *rig) {
			r.In.Attach("incident", r.incident, "a", []byte("1"), fake.Row{"state": fake.ScanWithheld})
			r.In.Attach("incident", r.incident, "b", []byte("1"), fake.Row{"state": fake.ScanWithheld, "size_bytes": ""})
			r.In.Attach("incident", r.incident, "c", make([]byte, 2<<20), fake.Row{"size_bytes": ""})
			results := r.Write(r.file("a", "1"), r.file("b", "22"), r.file("c", "22"))
			assert.Equal(r, []apply.Outcome{apply.Duplicate, apply.Created, apply.Created}, outcomes(results))
		})
	}
	run(t, "but not for a lost role", settings{NoHash: true}, func(r *rig) {
		r.In.Attach("incident", r.incident, "a", []byte("1"), nil)
		revoke := func(on bool) { r.In.Set(func(s *fake.Settings) { s.RoleRevoked, s.OtherWords = on, true }) }
		revoke(false)
		r.In.SetFaults(fake.When(fake.Request.IsDownload, fake.Next(1, fake.Fault{Delay: time.Minute})))
		time.AfterFunc(30*time.Second, func() { revoke(true) })
		time.AfterFunc(time.Hour, func() { revoke(false) })
		assert.Equal(r, apply.Created, r.Write(r.file("a", "2"))[0].Outcome)
	})
}

func TestAFileThatSomeoneHasDeletedIsStoredAgain(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		id := r.In.Attach("incident", r.incident, "a", []byte("1"), nil)
		assert.Equal(r, apply.Duplicate, r.Write(r.file("a", "1"))[0].Outcome)
		r.In.Delete(attachmentapi.Table, id)
		assert.Equal(r, apply.Created, r.Write(r.file("a", "1"))[0].Outcome)
	})
}

func TestWhatWasStoredIsChecked(t *testing.T) {
	for _, noHash := range []bool{false, true} {
		run(t, "cut once", settings{CutUploads: 2, NoHash: noHash}, func(r *rig) {
			r.Write(r.file("a", "1234"))
			assert.Equal(r, apply.Created, r.Write(r.file("b", "1234"))[0].Outcome)
			assert.ElementsMatch(r, []string{"a=1234", "b=1234"}, r.stored())
		})
	}
	run(t, "always cut", settings{CutUploads: 1}, func(r *rig) {
		assert.ErrorContains(r, r.Write(r.file("a", "1234"))[0].Err, "stored wrongly 3 times")
		assert.Empty(r, r.stored())
	})
	run(t, "not whole yet", settings{WholeAfter: 2 * time.Second, SizeWhenWhole: true}, func(r *rig) {
		assert.Equal(r, apply.Created, r.Write(r.file("a", "1234"))[0].Outcome)
		assert.Len(r, r.In.Writes("", ""), 1)
	})
}

func TestASlowUploadIsNotCut(t *testing.T) {
	for size, s := range map[int]settings{3000: {BytesPerSecond: 10}, 8_000_000: {BytesPerSecond: 70_000, BuffersUploads: true}} {
		run(t, fmt.Sprint(size), s, func(r *rig) {
			began := time.Now()
			result := r.Write(r.file("a", strings.Repeat("x", size)))[0]
			assert.Equal(r, apply.Created, result.Outcome)
			assert.Equal(r, 1, result.Attempts)
			assert.Greater(r, time.Since(began), r.Policy.SettleTime+r.Client.Timeout())
		})
	}
}

func TestDelete(t *testing.T) {
	run(t, "by name", settings{}, func(r *rig) {
		r.Write(r.file("a", "1"), r.file("a", "2"), r.file("b", "1"))
		r.FailNextWrite(fake.Fault{Kind: fake.Reset, AfterCommit: true})
		assert.Equal(r, []apply.Outcome{apply.Deleted, apply.NotFound}, outcomes(r.Write(r.removal("a"), r.removal("a"))))
		assert.Equal(r, []string{"b=1"}, r.stored())
	})
	for _, name := range []string{"", "a"} {
		run(t, "by the attachment's id", settings{}, func(r *rig) {
			m := r.removal(name)
			m.SysID = r.Write(r.file("a", "1"), r.file("a", "2"))[0].SysID
			result := r.Write(m)[0]
			assert.Equal(r, apply.Deleted, result.Outcome)
			assert.Equal(r, m.SysID, result.Details.(attachmentapi.File).SysID)
			assert.Contains(r, []string{"", r.incident}, result.Details.(attachmentapi.File).RecordID)
			assert.Equal(r, apply.NotFound, r.Write(m)[0].Outcome)
			assert.ErrorContains(r, r.Write(r.removal(""))[0].Err, "sys_id is a record's")
			assert.Equal(r, []string{"a=2"}, r.stored())
		})
	}
}
