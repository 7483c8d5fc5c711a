package odata

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/endpoint/odata/csdl"
)

// A dialect is what a product does that its metadata does not say. The zero value of each field is the standard.
type dialect struct {
	// formats are the ways to send many writes, in the order in which they are tried.
	formats []format
	// firstCalls and maxCalls are the size that a $batch starts at, and stays within.
	firstCalls, maxCalls int
	// minWidth requests in flight cost a user nothing, and maxWidth is the most that it takes. They are 0 if that is not known.
	minWidth, maxWidth int
	// absoluteCalls gives each call of a $batch its whole address.
	absoluteCalls bool
	// isolates means that only a whole $batch is a transaction, when a header asks for that.
	isolates bool
	// flat means that a row cannot be created with others inside it.
	flat bool

	// companySets are the names that the entity set of companies may have, if each company contains its rows.
	companySets []string
	// companyProperty is the one that names a row's company, if all companies share a set.
	companyProperty string

	// keyOrder means that pages come in a stable order unasked.
	keyOrder bool
	// ignoresLambdas means that a filter with any or all lets every row through.
	ignoresLambdas bool

	// blankTime is set if the product has no null, and stores this time, empty text, zero and the zero id in its place.
	blankTime *time.Time
	// noonDates means that a date travels as noon UTC.
	noonDates bool
	// dropsFraction means that times are kept in whole seconds.
	dropsFraction bool
	// foldsCase means that keys are compared without regard to letter case.
	foldsCase bool
	// codeNames and codeLengths tell the text that is stored in capitals, without outer spaces.
	codeNames   *regexp.Regexp
	codeLengths []int
	// languageNames tell the text that is stored as a language tag is spelled: en-US.
	languageNames *regexp.Regexp
	// plainEnums means that a filter takes a member's bare name, in which _x0020_ is a space.
	plainEnums bool
	// plainBase64 means that bytes are not in the alphabet for URLs.
	plainBase64 bool

	// computed are properties that cannot be written, and unique has the one that no two rows of a set can share.
	computed []string
	unique   map[string]string
}

var standard = dialect{formats: []format{multipartBatch, jsonBatch, singly}, firstCalls: 100, maxCalls: 1000}

var businessCentral = dialect{
	formats: []format{jsonBatch, multipartBatch, singly}, firstCalls: 100, maxCalls: 100,
	// It works on five requests, and queues the rest. Those that wait hide the network's delay.
	minWidth: 10, maxWidth: 100,
	isolates:    true,
	companySets: []string{"companies", "Company"},
	keyOrder:    true, ignoresLambdas: true,
	blankTime: &time.Time{},
	foldsCase: true,
	codeNames: regexp.MustCompile(`^(?i:number|code|no|search_?name)$|(Number|Code|No)$`), codeLengths: []int{10, 20},
	plainEnums: true, plainBase64: true,
	computed: []string{"lastModifiedDateTime"},
}

// standardAPIKeys are the primary keys of the tables behind Microsoft's own API, whose metadata shows only an id.
var standardAPIKeys = map[string]string{
	"accounts": "number", "bankAccounts": "number", "contacts": "number", "customers": "number", "employees": "number", "items": "number",
	"purchaseOrders": "number", "salesOrders": "number", "salesQuotes": "number", "vendors": "number",
	"countriesRegions": "code", "currencies": "code", "itemCategories": "code", "locations": "code",
	"paymentMethods": "code", "paymentTerms": "code", "shipmentMethods": "code", "unitsOfMeasure": "code",
}

var financeAndOperations = dialect{
	formats: []format{multipartBatch, jsonBatch, singly}, firstCalls: 1000, maxCalls: 5000,
	minWidth: 52, maxWidth: 52,
	absoluteCalls: true, flat: true,
	companyProperty: "dataAreaId",
	languageNames:   regexp.MustCompile(`LanguageId$`),
	blankTime:       new(time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)),
	noonDates:       true, dropsFraction: true, foldsCase: true, plainBase64: true,
}

// dialectOf tells the product by the namespace of its types, or else by how it keeps companies apart.
func dialectOf(m *csdl.Model, root string) *dialect {
	root = strings.ToLower(root)
	hasNamespace := func(names ...string) bool {
		return slices.ContainsFunc(m.Namespaces, func(namespace string) bool { return slices.Contains(names, namespace) })
	}
	isAPI, isWebService := strings.HasSuffix(root, "/api/v2.0/"), strings.HasSuffix(root, "/odatav4/")
	hasCompanies := slices.ContainsFunc(m.Sets, func(s *csdl.Set) bool { return slices.Contains(businessCentral.companySets, s.Name) })
	hasAreas := slices.ContainsFunc(m.Sets, func(s *csdl.Set) bool { return slices.Contains(s.Type.Key, financeAndOperations.companyProperty) })
	switch {
	case hasNamespace("Microsoft.NAV", "NAV"), hasCompanies && (isAPI || isWebService):
		d := businessCentral
		d.flat = isWebService
		if isAPI {
			d.unique = standardAPIKeys
		}
		return &d
	case hasNamespace("Microsoft.Dynamics.DataEntities"), hasAreas:
		return &financeAndOperations
	}
	return &standard
}
