package simulator

// BuiltinTables returns a fresh copy of the tables that every environment has.
// Change one and pass it in Config.Tables to replace it.
func BuiltinTables() []Table {
	return []Table{
		account(), contact(), customerAddress(), sharePointDocument(), vessel(), port(), reading(),
		lead(), campaign(), marketingList(),
		product(), priceLevel(), productPriceLevel(), opportunity(), opportunityProduct(), quote(), quoteDetail(),
		salesOrder(), salesOrderDetail(), incident(),
		email(), phoneCall(), task(), appointment(), annotation(), emailAttachment(),
		opportunityClose(), quoteClose(), orderClose(), incidentResolution(),
		systemUser(), team(), currency(), organization(),
	}
}

func vessel() Table {
	const first = 100_000_000 // where the values of custom choices start
	return Table{
		Name: "new_vessel", Set: "new_vessels", Label: "Vessel", PrimaryName: "new_name", TrackChanges: true,
		Keys: []Key{{Name: "new_hullkey", Columns: []string{"new_hull"}}},
		Columns: append([]Column{
			{Name: "new_name", Label: "Name", Type: Text, MaxLength: 100, Required: ApplicationRequired},
			text("new_hull", "Hull Number", 40),
			memo("new_notes", "Notes", 2000),
			{Name: "new_tons", Label: "Tonnage", Type: Integer, Min: "0", Max: "1000000"},
			{Name: "new_serial", Label: "Serial Number", Type: BigInt},
			{Name: "new_length", Label: "Length", Type: Decimal, Precision: 3},
			{Name: "new_latitude", Label: "Latitude", Type: Float, Min: "-90", Max: "90", Precision: 5},
			{Name: "new_value", Label: "Insured Value", Type: Money, Precision: 2},
			flag("new_seaworthy", "Seaworthy", "No", "Yes"),
			{Name: "new_rig", Label: "Rig", Type: Picklist, Choices: numbered(first, "Sloop", "Ketch", "Schooner", "Brig")},
			{Name: "new_cargo", Label: "Cargo", Type: MultiSelect, Choices: numbered(first, "Grain", "Timber", "Fish", "Coal")},
			{Name: "new_launched", Label: "Launched", Type: DateTime, Behavior: DateOnly},
			{Name: "new_lastseen", Label: "Last Seen", Type: DateTime, Behavior: UserLocal},
			{Name: "new_departs", Label: "Departs", Type: DateTime, Behavior: TimeZoneIndependent},
			{Name: "new_trackingid", Label: "Tracking Id", Type: GUID},
			{Name: "new_plan", Label: "Deck Plan", Type: File, MaxKB: 32768},
			{Name: "new_photo", Label: "Photo", Type: Image, MaxKB: 10240, FullImage: true},
			lookup("new_operator", "Operator", "account"),
			lookup("new_homeport", "Home Port", "new_port"),
		}, ownedColumns()...),
		Relationships: []Relationship{
			{Name: "new_account_vessels", Column: "new_operator", Target: "account", Navigation: "new_Operator"},
			{Name: "new_port_vessels", Column: "new_homeport", Target: "new_port", Navigation: "new_HomePort"},
		},
		ManyToMany: []ManyToMany{{Name: "new_vessel_crew", Other: "contact"}},
	}
}

func port() Table {
	return Table{
		Name: "new_port", Set: "new_ports", Label: "Port", PrimaryName: "new_name",
		Keys:    []Key{{Name: "new_codekey", Columns: []string{"new_code"}}},
		Columns: append([]Column{text("new_name", "Name", 100), text("new_code", "Code", 20)}, ownedColumns()...),
	}
}

func reading() Table {
	return Table{Name: "new_reading", Set: "new_readings", Label: "Reading", PrimaryName: "new_name", Elastic: true, Columns: []Column{
		text("new_name", "Name", 100),
		text("new_sensor", "Sensor", 100),
		{Name: "new_value", Label: "Value", Type: Decimal, Precision: 3},
		{Name: "new_takenon", Label: "Taken On", Type: DateTime},
	}}
}

// ownedColumns are those of a table whose rows have an owner, and are active or not.
func ownedColumns() []Column {
	return append(ownerColumns(), states([]string{"Active", "Inactive"}, Choice{1, "Active", 0}, Choice{2, "Inactive", 1})...)
}

func ownerColumns() []Column {
	owner := Column{Name: "ownerid", Label: "Owner", Type: Owner, Required: SystemRequired, Targets: []string{"systemuser", "team"}}
	return append(authorColumns(), owner)
}

// authorColumns say where a row came from.
func authorColumns() []Column {
	author := func(name, label string) Column { return readOnly(lookup(name, label, "systemuser")) }
	return []Column{
		author("createdby", "Created By"),
		author("modifiedby", "Modified By"),
		author("createdonbehalfby", "Created By (Delegate)"),
		author("modifiedonbehalfby", "Modified By (Delegate)"),
		{Name: "importsequencenumber", Label: "Import Sequence Number", Type: Integer, NoUpdate: true},
	}
}

func states(labels []string, statuses ...Choice) []Column {
	return []Column{
		{Name: "statecode", Label: "Status", Type: State, Required: SystemRequired, NoCreate: true, Choices: numbered(0, labels...)},
		{Name: "statuscode", Label: "Status Reason", Type: Status, Choices: statuses},
	}
}

func text(name, label string, length int) Column {
	return Column{Name: name, Label: label, Type: Text, MaxLength: length}
}

func memo(name, label string, length int) Column {
	return Column{Name: name, Label: label, Type: Memo, MaxLength: length}
}

func flag(name, label, no, yes string) Column {
	return Column{Name: name, Label: label, Type: Boolean, Default: "false", Choices: numbered(0, no, yes)}
}

func picklist(name, label string, choices ...string) Column {
	return Column{Name: name, Label: label, Type: Picklist, Choices: numbered(1, choices...)}
}

func lookup(name, label string, targets ...string) Column {
	return Column{Name: name, Label: label, Type: Lookup, Targets: targets}
}

func count(name, label string) Column {
	return Column{Name: name, Label: label, Type: Integer, Min: "0", Max: "1000000000"}
}

func readOnly(c Column) Column {
	c.NoCreate, c.NoUpdate = true, true
	return c
}

func required(c Column) Column {
	c.Required = SystemRequired
	return c
}

// cascades says that a row is deleted with the one that it points at.
func cascades(column string, targets ...string) (all []Relationship) {
	for _, target := range targets {
		all = append(all, Relationship{Column: column, Target: target, OnDelete: Cascade})
	}
	return all
}

func numbered(first int, labels ...string) []Choice {
	choices := make([]Choice, len(labels))
	for i, label := range labels {
		choices[i] = Choice{Value: first + i, Label: label}
	}
	return choices
}
