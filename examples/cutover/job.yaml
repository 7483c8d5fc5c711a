# The job of docs/guides/migration.md. Its first step writes draft.yaml.

name: Contoso migration
include: [draft.yaml]

environments:
  rehearsal:
    connections: {destination: "dataverse+sim:rehearsal?metadata=crm.json"}
  production:
    connections: {destination: "dataverse+sim:production"}   # dataverse://contoso.crm4.dynamics.com
    protected: true
