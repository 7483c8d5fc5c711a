package simulator

// Quirks switches the behaviours that Microsoft's documents leave open. Each
// field, when true, gives the less likely reading. A loader must work with both.
type Quirks struct {
	WrapMetadata  bool // a table's definition comes wrapped in "value"
	NullLabels    bool // UserLocalizedLabel is null
	GlobalChoices bool // a choice's options are under GlobalOptionSet, and OptionSet is null

	TrailingSpacesCount bool // "a " and "a" differ
	IgnoreAccents       bool // "é" and "e" are equal
	NullKeysClash       bool // null is a value like any other in an alternate key

	KeepEmptyText  bool // empty text is not stored as null
	KeepFractions  bool // fractions of a second are not dropped
	RefuseSurplus  bool // surplus decimals are refused, not rounded
	QuotedNumbers  bool // quoted decimals are accepted without IEEE754Compatible
	TimeInDates    bool // a date-only column drops a time instead of refusing it
	ShiftOffsets   bool // a zone-independent time is moved to UTC, not kept as written
	RefuseReadOnly bool // a value for a read-only column is refused, not ignored

	ReverseIDs    bool // CreateMultiple lists its ids backwards
	RefuseBulk    bool // the probe finds the bulk messages, but they answer 0x80040800
	KeyBeforeID   bool // a repeated create fails on an alternate key rather than the id
	DecodeODataID bool // percent-escapes in @odata.id are decoded

	RefuseRepeatedLinks bool // associating two rows again is a duplicate
	KeepUnlistedParties bool // an update replaces only the kinds of party that it lists
	RefuseDeepBulk      bool // the targets of a bulk message cannot hold nested rows
	PartialDeepInsert   bool // outside a changeset, a deep insert that fails keeps the rows before the bad one
	IgnoreNullBinds     bool // a null @odata.bind clears nothing, while a null navigation property does
	ClearByTarget       bool // a null clears a lookup only under the navigation property of its present target
	RefuseKeyBinds      bool // a bind cannot name its row by an alternate key
	UpsertNeedsAddress  bool // UpsertMultiple finds a row only by @odata.id, not by the id among its values
	ListAllTargets      bool // Plugin.BulkApiErrorDetails lists every target, counting from one
	MemberLookups       bool // the columns that link a marketing list to its members are lookups
	MembersByMessage    bool // a marketing list gains and loses members only by its own messages

	ActiveProducts       bool // a new product is active, not a draft
	ReopenClears         bool // reopening a row clears what its closing recorded
	LocalCloseDates      bool // a closing's time becomes a date in the caller's zone, eight hours behind UTC
	RefuseDisabledOwners bool // a disabled user cannot be given a row

	InheritHeaders     bool // the parts of a $batch take the outer request's headers
	OuterCaller        bool // only the outer request of a $batch can name a user to act for
	SmallBatches       bool // a $batch holds 250 requests, not 1,000
	OmitEarlierParts   bool // a $batch that stops lists only the part that failed
	BareChangesetError bool // a changeset's error is not wrapped in a multipart

	CapIn         bool // In takes 500 values at most
	UncappedCount bool // $count goes beyond 5,000
	LongSegments  bool // a URL segment may be longer than 260 characters

	DuplicatesAre400  bool // not 412
	SQLErrorsAre400   bool // not 500
	RowErrorsAre500   bool // not 400
	UpperCaseCodes    bool // 0x8004432F, not 0x8004432f
	StickyConnections bool // a connection stays with one web server; needs real sockets

	Defects Defects
}

// AllQuirks returns the opposite of every default, with no defects.
func AllQuirks() (q Quirks) {
	for _, on := range q.named() {
		*on = true
	}
	return q
}

func (q *Quirks) named() map[string]*bool {
	return map[string]*bool{
		"wrap-metadata":          &q.WrapMetadata,
		"null-labels":            &q.NullLabels,
		"global-choices":         &q.GlobalChoices,
		"trailing-spaces-count":  &q.TrailingSpacesCount,
		"ignore-accents":         &q.IgnoreAccents,
		"null-keys-clash":        &q.NullKeysClash,
		"keep-empty-text":        &q.KeepEmptyText,
		"keep-fractions":         &q.KeepFractions,
		"refuse-surplus":         &q.RefuseSurplus,
		"quoted-numbers":         &q.QuotedNumbers,
		"time-in-dates":          &q.TimeInDates,
		"shift-offsets":          &q.ShiftOffsets,
		"refuse-read-only":       &q.RefuseReadOnly,
		"reverse-ids":            &q.ReverseIDs,
		"refuse-bulk":            &q.RefuseBulk,
		"key-before-id":          &q.KeyBeforeID,
		"decode-odata-id":        &q.DecodeODataID,
		"refuse-repeated-links":  &q.RefuseRepeatedLinks,
		"keep-unlisted-parties":  &q.KeepUnlistedParties,
		"refuse-deep-bulk":       &q.RefuseDeepBulk,
		"partial-deep-insert":    &q.PartialDeepInsert,
		"ignore-null-binds":      &q.IgnoreNullBinds,
		"clear-by-target":        &q.ClearByTarget,
		"refuse-key-binds":       &q.RefuseKeyBinds,
		"upsert-needs-address":   &q.UpsertNeedsAddress,
		"list-all-targets":       &q.ListAllTargets,
		"member-lookups":         &q.MemberLookups,
		"members-by-message":     &q.MembersByMessage,
		"active-products":        &q.ActiveProducts,
		"reopen-clears":          &q.ReopenClears,
		"local-close-dates":      &q.LocalCloseDates,
		"refuse-disabled-owners": &q.RefuseDisabledOwners,
		"row-errors-are-500":     &q.RowErrorsAre500,
		"inherit-headers":        &q.InheritHeaders,
		"outer-caller":           &q.OuterCaller,
		"small-batches":          &q.SmallBatches,
		"omit-earlier-parts":     &q.OmitEarlierParts,
		"bare-changeset-error":   &q.BareChangesetError,
		"cap-in":                 &q.CapIn,
		"uncapped-count":         &q.UncappedCount,
		"long-segments":          &q.LongSegments,
		"duplicates-are-400":     &q.DuplicatesAre400,
		"sql-errors-are-400":     &q.SQLErrorsAre400,
		"upper-case-codes":       &q.UpperCaseCodes,
		"sticky-connections":     &q.StickyConnections,
	}
}
