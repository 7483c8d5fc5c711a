package dataverse

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// Where a money column takes its decimal places from, when they are not its own.
const (
	placesOfOrganisation = 1
	placesOfCurrency     = 2
)

const currencyColumn = "transactioncurrencyid"

// readMoneyPlaces corrects the Precision of the money columns that take it from
// elsewhere. For those that follow the row's currency it is the most that any
// has, and the result gives each currency's, with the base currency's under the nil id.
func (c *Client) readMoneyPlaces(ctx context.Context, attributes []attribute) (byCurrency map[uuid.UUID]int, err error) {
	for source, query := range map[int]string{
		placesOfOrganisation: "organizations?$select=pricingdecimalprecision",
		placesOfCurrency:     "transactioncurrencies?$select=currencyprecision,exchangerate",
	} {
		if !slices.ContainsFunc(attributes, func(a attribute) bool { return a.detail.PrecisionSource == source }) {
			continue
		}
		var settings list[struct {
			ID       uuid.UUID `json:"transactioncurrencyid"`
			Pricing  int       `json:"pricingdecimalprecision"`
			Currency int       `json:"currencyprecision"`
			Rate     float64   `json:"exchangerate"`
		}]
		if err := c.api.Read(ctx, query, nil, &settings); err != nil && !declined(err) {
			return nil, err
		}
		most := -1
		for _, s := range settings.Value {
			most = max(most, s.Pricing, s.Currency)
			if source == placesOfCurrency {
				if byCurrency == nil {
					byCurrency = map[uuid.UUID]int{}
				}
				byCurrency[s.ID] = s.Currency
				if s.Rate == 1 {
					byCurrency[uuid.Nil] = s.Currency
				}
			}
		}
		for i := range attributes {
			if d := &attributes[i].detail; d.PrecisionSource == source && most >= 0 {
				d.Precision = &most
			}
		}
	}
	return byCurrency, nil
}

// amountCheck lets an amount have only the places of its row's currency.
func (t *table) amountCheck(columns data.Schema) rowCheck {
	var amounts []int
	for i, f := range columns {
		if t.column(f.Name).detail.PrecisionSource == placesOfCurrency {
			amounts = append(amounts, i)
		}
	}
	if amounts == nil {
		return nil
	}
	currency := columns.Index(currencyColumn)
	return func(row []data.Value) (int, error) {
		var id uuid.UUID
		if currency >= 0 {
			id = row[currency].UUID()
		}
		places, known := t.currencyPlaces[id]
		for _, c := range amounts {
			if _, fraction, _ := strings.Cut(row[c].Raw(), "."); known && len(fraction) > places {
				refusal := fault.Rowf("the amount has more decimal places than its currency's %d", places)
				refusal.Err = convert.TooPrecise{Places: places}
				return c, refusal
			}
		}
		return 0, nil
	}
}
