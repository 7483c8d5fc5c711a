<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:e="http://schemas.microsoft.com/BizTalk/EDI/EDIFACT/2006">
  <xsl:template match="/row">
    <e:EFACT_D96A_ORDERS>
      <e:BGM><BGM02><xsl:value-of select="number"/></BGM02></e:BGM>
      <e:DTM><e:C507><C50701>137</C50701></e:C507></e:DTM>
      <e:UNS><UNS01>S</UNS01></e:UNS>
    </e:EFACT_D96A_ORDERS>
  </xsl:template>
</xsl:stylesheet>
