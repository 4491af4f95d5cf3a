// Package fake is a ServiceNow instance for tests, demos and benchmarks. It is unkind on purpose: where the real
// behaviour is uncertain there is a switch. It shares no query, parsing or time code with the client, since a shared
// mistake would pass every test.
//
//	in := fake.New(fake.Options{Seed: 1})
//	id := in.Insert("incident", fake.Row{"short_description": "Disk full"})
//	in.Update("incident", id, fake.Row{"state": "2"}, fake.Late(time.Minute))
//	in.SetFaults(fake.When(fake.Request.IsRead, fake.Next(2, fake.Fault{Kind: fake.CutJSON})))
//	server := in.Serve() // or in.Transport() with fake.URL, which needs no sockets and works in testing/synctest
//	defer server.Close() // log in as fake.Username with fake.Password
//
// The API, by purpose:
//
//   - Switches: [Options] at the start, [Settings] through [Instance.Set], a table's [Access] through
//     [Instance.SetAccess], and [Instance.RevokeTokens].
//   - Schema: [Instance.Define], [Instance.DefineView], [Instance.AddColumn]. Built in are task, incident,
//     change_request, cmdb_ci and some subclasses, the rotated syslog, sys_user, sys_user_group, sys_journal_field,
//     sys_audit_delete and the dictionary tables. Options.Bare keeps only the sys_ tables.
//   - Rows: [Instance.Insert], [Instance.Update], [Instance.Delete] and [Instance.Restore], with [At], [Late],
//     [Unstamped], [Racing] and [Unaudited]. A [Row] may set sys_id and sys_updated_on. [Instance.PruneAudit].
//   - Import sets: [Instance.DefineStaging], [Instance.AddTransformMap], [Instance.DefineHRFeed] and [ImportSettings].
//     Events land in em_event and feed em_alert; see [EventSettings].
//   - Many rows: [Instance.Seed], [Instance.SeedHeavy], [Instance.BulkUpdate], [Instance.StartChurn].
//   - ACLs: [Instance.Hide], [Instance.Unhide], [Instance.HideWhere], [Instance.HideField].
//   - The truth: [Instance.Get], [Instance.Count], [Instance.Rows], [Instance.VisibleRows], [Instance.Visible].
//   - Faults: [Instance.SetFaults] takes a [Hook], such as [Next], [Sometimes] or [When], which picks a [Fault] for
//     each request. [ReadFaults] and [LostAnswers] list them. A lagging replica is Fault.Lag with Options.History.
//   - The journal: [Instance.Requests], [Instance.Writes], [Instance.Stats], [Instance.ResetJournal].
//   - Steering from another process: [Control].
//
// Given a seed and the order of calls, an instance is deterministic. It reads time.Now, waits only on timers and
// channels, and starts a goroutine only for churn.
package fake
