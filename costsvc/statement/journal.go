package statement

// ForJournal gives the configured accounts to a month that an earlier release closed, and so froze without any.
// The result is for the journal alone: its JSON no longer matches its checksum.
func (b *Books) ForJournal(s *Statement) *Statement {
	if s.Status != Closed || s.Revision > 0 {
		return s
	}
	withAccounts := *s
	withAccounts.Accounts = b.settings.Accounts
	return &withAccounts
}
