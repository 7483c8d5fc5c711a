// Package all is the table of endpoints. Importing it makes their schemes known.
package all

import (
	"github.com/sluice/sluice/internal/connector"
	"github.com/sluice/sluice/internal/endpoint/dataverse/environment"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/files/sftp"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/endpoint/jobfiles"
	"github.com/sluice/sluice/internal/endpoint/odata"
	"github.com/sluice/sluice/internal/endpoint/sqldb"
)

func init() {
	driver.Register(sqldb.Driver)
	driver.Register(environment.Driver)
	driver.Register(odata.Driver)
	driver.Register(connector.Driver)
	driver.Register(jobfiles.Driver)
	jobfiles.RegisterStore(storage.Azure)
	jobfiles.RegisterStoreWith(sftp.Driver, sftp.Syntax)
}
