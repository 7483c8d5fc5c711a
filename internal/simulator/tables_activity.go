package simulator

import (
	"encoding/base64"
	"slices"
	"strconv"
)

// regardable lists the tables that an activity or a note can be about.
func regardable() []string {
	return []string{"account", "contact", "opportunity", "incident", "salesorder", "new_vessel", "lead", "quote", "campaign"}
}

// activity defines a table with what every activity has, and the given columns.
func activity(name, label string, columns ...[]Column) Table {
	t := Table{Name: name, Set: name + "s", Label: label, ID: "activityid", PrimaryName: "subject", Activity: true}
	t.Columns = slices.Concat([]Column{
		text("subject", "Subject", 200),
		memo("description", "Description", 1<<20),
		{Name: "scheduledstart", Label: "Start Date", Type: DateTime},
		{Name: "scheduledend", Label: "Due Date", Type: DateTime},
		{Name: "actualstart", Label: "Actual Start", Type: DateTime},
		{Name: "actualend", Label: "Actual End", Type: DateTime},
		{Name: "prioritycode", Label: "Priority", Type: Picklist, Default: "1", Choices: numbered(0, "Low", "Normal", "High")},
		lookup("regardingobjectid", "Regarding", regardable()...),
	}, slices.Concat(columns...), ownerColumns())
	for _, target := range regardable() {
		t.Relationships = append(t.Relationships, Relationship{
			Name: target + "_" + t.Set, Column: "regardingobjectid", Target: target,
			Navigation: "regardingobjectid_" + target + "_" + name, OnDelete: Cascade,
		})
	}
	return t
}

func activityStates(statuses ...Choice) []Column {
	return states([]string{"Open", "Completed", "Canceled"}, statuses...)
}

func partyTargets() []string { return []string{"account", "contact", "lead", "systemuser"} }

func parties(name, label string, participation int) Column {
	return Column{Name: name, Label: label, Type: PartyList, Participation: participation, Targets: partyTargets()}
}

func email() Table {
	return activity("email", "Email", []Column{
		parties("from", "From", 1), parties("to", "To", 2), parties("cc", "Cc", 3), parties("bcc", "Bcc", 4),
		flag("directioncode", "Direction", "Incoming", "Outgoing"),
		text("messageid", "Message ID", 320),
	}, activityStates(Choice{1, "Draft", 0}, Choice{2, "Completed", 1}, Choice{3, "Sent", 1}, Choice{4, "Received", 1}, Choice{5, "Canceled", 2}))
}

func phoneCall() Table {
	return activity("phonecall", "Phone Call", []Column{
		parties("from", "Call From", 1), parties("to", "Call To", 2),
		flag("directioncode", "Direction", "Incoming", "Outgoing"),
		text("phonenumber", "Phone Number", 200),
	}, activityStates(Choice{1, "Open", 0}, Choice{2, "Made", 1}, Choice{4, "Received", 1}, Choice{3, "Canceled", 2}))
}

func task() Table {
	return activity("task", "Task", []Column{
		{Name: "percentcomplete", Label: "Percent Complete", Type: Integer, Min: "0", Max: "100"},
	}, activityStates(Choice{2, "Not Started", 0}, Choice{3, "In Progress", 0}, Choice{5, "Completed", 1}, Choice{6, "Canceled", 2}))
}

func appointment() Table {
	return activity("appointment", "Appointment", []Column{
		parties("requiredattendees", "Required Attendees", 5), parties("optionalattendees", "Optional Attendees", 6), parties("organizer", "Organizer", 7),
		text("location", "Location", 200),
		flag("isalldayevent", "All Day Event", "No", "Yes"),
	}, states([]string{"Open", "Completed", "Canceled", "Scheduled"},
		Choice{1, "Free", 0}, Choice{2, "Tentative", 0}, Choice{3, "Completed", 1}, Choice{4, "Canceled", 2}, Choice{5, "Busy", 3}, Choice{6, "Out of Office", 3}))
}

// closingActivity defines the activity that records the closing of a row of target.
func closingActivity(name, label, target string, columns ...Column) Table {
	t := activity(name, label, columns, []Column{lookup(target+"id", label, target)})
	t.Relationships = append(t.Relationships, cascades(target+"id", target)...)
	return t
}

func opportunityClose() Table {
	return closingActivity("opportunityclose", "Opportunity Close", "opportunity",
		Column{Name: "actualrevenue", Label: "Actual Revenue", Type: Money, Precision: 4})
}

func quoteClose() Table { return closingActivity("quoteclose", "Quote Close", "quote") }
func orderClose() Table { return closingActivity("orderclose", "Order Close", "salesorder") }

func incidentResolution() Table {
	return closingActivity("incidentresolution", "Case Resolution", "incident",
		Column{Name: "timespent", Label: "Time Spent", Type: Integer, Min: "0"})
}

func annotation() Table {
	t := Table{Name: "annotation", Set: "annotations", Label: "Note", PrimaryName: "subject", finish: finishNote}
	targets := append(regardable(), "email", "phonecall", "task", "product", "appointment")
	t.Columns = append([]Column{
		text("subject", "Title", 500),
		memo("notetext", "Description", 100_000),
		text("filename", "File Name", 255),
		text("mimetype", "Mime Type", 256),
		text("documentbody", "Document", 1<<30-1),
		text("langid", "Language ID", 2),
		text("stepid", "Step Id", 32),
		required(flag("isdocument", "Is Document", "No", "Yes")),
		readOnly(count("filesize", "File Size (Bytes)")),
		{Name: "objecttypecode", Label: "Object Type", Type: EntityName},
		private("isprivate", Boolean), private("filepointer", Text), private("storagepointer", Text),
		lookup("objectid", "Regarding", targets...),
	}, ownerColumns()...)
	for _, target := range targets {
		t.Relationships = append(t.Relationships, Relationship{Name: target + "_annotations", Column: "objectid", Target: target, OnDelete: Cascade})
	}
	return t
}

func finishNote(tx *txn, t *table, d *draft) error {
	body := d.get(t.byName["documentbody"]).text
	d.set(cell{column: t.byName["isdocument"], text: strconv.FormatBool(body != "")})
	return measureAttachment(tx, t, d, body)
}

func emailAttachment() Table {
	return Table{
		Name: "activitymimeattachment", Set: "activitymimeattachments", Label: "Attachment", PrimaryName: "filename", NoBulk: true,
		Columns: []Column{
			text("subject", "Subject", 2000),
			text("filename", "File Name", 255),
			text("mimetype", "Mime Type", 256),
			memo("body", "Body", 1<<30-1),
			readOnly(count("filesize", "File Size (Bytes)")),
			required(lookup("objectid", "Item", "email", "appointment")),
			{Name: "objecttypecode", Label: "Entity", Type: EntityName, Required: SystemRequired},
		},
		Relationships: cascades("objectid", "email", "appointment"),
		finish: func(tx *txn, t *table, d *draft) error {
			return measureAttachment(tx, t, d, d.get(t.byName["body"]).text)
		},
	}
}

// measureAttachment checks a file in base64, and fills in its size.
func measureAttachment(tx *txn, t *table, d *draft, body string) error {
	file, err := base64.StdEncoding.DecodeString(body)
	if err != nil {
		return badArgument.errorf("The attachment is not a valid Base-64 string.")
	}
	// The limit is on the encoded text, so it lets through three quarters as many bytes.
	if limit, ok := tx.setting("maxuploadfilesize"); ok && len(body) > limit {
		return attachmentSize.errorf("Attachment file size is too big.")
	}
	d.set(cell{column: t.byName["filesize"], text: strconv.Itoa(len(file))})
	return nil
}
